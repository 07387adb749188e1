#include "protocols/masked/comparisons.h"

#include <algorithm>

#include "protocols/masked/gadget_costs.h"
#include "protocols/masked/run_step.h"

namespace tercet::masked {
namespace {

/// The size of the groups at each level. The first level has most of the work, and groups of four cost few
/// bits for each round saved. Later ones grow to eight where that saves a level.
std::vector<int> radices_for(std::size_t width) {
  constexpr std::size_t kLeast = 4;
  constexpr std::size_t kMost = MaxStep::kMaxRadix;
  std::size_t later = width <= kMost ? 1 : kMost;  // What the levels after this one can reduce to one.
  while (later > 1 && kLeast * later < width) later *= kMost;
  std::vector<int> radices;
  for (; later > 1; later /= kMost) {
    radices.push_back(static_cast<int>(std::max(kLeast, divide_up(width, later))));
    width = divide_up(width, radices.back());
  }
  radices.push_back(std::max(2, static_cast<int>(width)));
  return radices;
}

}  // namespace

Terms sign_bits(Session& session, const Masked& x, int ring) {
  return {run_step(session, SignStep{x.words.data(), comparison_chunks(x.ring), ring}, x.size(), {x.words}),
          ring};
}

Cost sign_bits_cost(int bits, int ring) {
  return comparison_cost(bits) + deal_cost(ring);
}

Terms wide_sign_bits(Session& session, const Masked& x, int ring) {
  const int split = x.ring / 2;
  const WideSignStep step = {x.words.data(), split, comparison_chunks(split + 1),
                             comparison_chunks(x.ring - split, true), ring};
  return {run_step(session, step, x.size(), {x.words}), ring};
}

Cost wide_sign_bits_cost(int bits, int ring) {
  return comparison_cost(bits / 2 + 1) + deal_cost(1) + comparison_cost(bits - bits / 2, true) +
         deal_cost(ring);
}

Masked largest(Session& session, const Masked& x, const Rows& rows, const Tournament& tournament) {
  Masked best = x;
  Rows remaining = rows;
  int drop = tournament.drop;
  for (const int radix : radices_for(rows.longest())) {
    Rows groups = remaining.grouped(session.device(), radix);
    best = group_rows(session.local(), best, remaining, groups,
                      {.size = static_cast<std::size_t>(radix), .drop = std::exchange(drop, 0)});
    const MaxStep step = {best.words.data(), radix, best.ring, tournament.carried,
                          comparison_chunks(best.ring - tournament.carried)};
    best.words = run_step(session, step, groups.size(), {best.words});
    remaining = std::move(groups);
  }
  return best;
}

Cost largest_cost(std::size_t width, std::size_t longest, int bits, int carried) {
  Cost cost;
  for (const int radix : radices_for(longest)) {
    width = divide_up(width, radix);
    const Cost choice = deal_cost(1 << (radix - 1)) + open_cost(1) + deal_cost(2 * bits);
    const Cost group =
        comparison_cost(bits - carried) * (radix * (radix - 1) / 2) + choice * (radix - 1) + open_cost(bits);
    cost = cost + group * width;
  }
  return cost;
}

}  // namespace tercet::masked
