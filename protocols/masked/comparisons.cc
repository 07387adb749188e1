#include "protocols/masked/comparisons.h"

#include <algorithm>

#include "protocols/masked/chunks.h"
#include "protocols/masked/run_step.h"

namespace tercet::masked {
namespace {

SignStep sign_step(const Word* in, int bits, int ring) {
  return {in, comparison_chunks(bits), ring};
}

WideSignStep wide_sign_step(const Word* in, int bits, int ring) {
  const int split = bits / 2;
  return {in, split, comparison_chunks(split + 1), comparison_chunks(bits - split, true), ring};
}

}  // namespace

Terms sign_bits(Session& session, const Masked& x, int ring) {
  return {run_step(session, sign_step(x.words.data(), x.ring, ring), x.size(), {x.words}), ring};
}

Cost sign_bits_cost(int bits, int ring) {
  return cost_of(sign_step(nullptr, bits, ring));
}

Terms wide_sign_bits(Session& session, const Masked& x, int ring) {
  return {run_step(session, wide_sign_step(x.words.data(), x.ring, ring), x.size(), {x.words}), ring};
}

Cost wide_sign_bits_cost(int bits, int ring) {
  return cost_of(wide_sign_step(nullptr, bits, ring));
}

Masked largest_of_groups(Session& session, const Masked& x, Level level, int carried) {
  const std::size_t groups = x.size() / level.radix;
  // Pairs outnumber members, but must be no more than a tensor's elements.
  if (groups * level.radix * level.radix / 2 > kMaxElements) {
    const std::size_t split = groups / 2 * level.radix;
    std::array<Terms, 2> halves = {{{x.words.slice(0, split)}, {x.words.slice(split, x.size() - split)}}};
    session.for_each(2, [&](std::size_t i) {
      halves.at(i).words = largest_of_groups(session, {halves.at(i).words, x.ring}, level, carried).words;
    });
    return {session.local().join(halves).words, x.ring, x.fraction};
  }
  const auto rivals = static_cast<std::uint32_t>(level.radix - 1);
  const Buffer leads = level.with_steps(x.words.data(), x.ring, carried, [&](const auto& pair, auto winner) {
    const Buffer later_wins = run_step(session, pair, groups * pair.groups.pairs(), {x.words});
    winner.later_wins = later_wins.data();
    return run_step(session, winner, groups * rivals, {x.words, later_wins});
  });
  return {run_step(session, RowSumStep{{.low = {leads.data()}, .rows = {.width = rivals}}, x.ring}, groups,
                   {leads}),
          x.ring, x.fraction};
}

Masked largest(Session& session, const Masked& x, const Rows& rows, const Tournament& tournament) {
  Masked best = x;
  Rows remaining = rows;
  int drop = tournament.drop;
  const Places& places = session.places();
  const bool began_on_host = places.on_host();
  std::optional<Session::OnHost> here;
  for (const Level level : plan_levels(rows.longest(), x.ring - drop, tournament)) {
    // A pair is about half the work of another step's element.
    if (!here && !began_on_host && places.suits_host(best.size() * level.radix / 4)) {
      here.emplace(session, true);
      best = places.from_device(best);
      remaining = remaining.grouped(session.device(), 1);
    }
    Rows groups = remaining.grouped(session.device(), level.radix);
    best = group_rows(session.local(), best, remaining, groups,
                      {.size = static_cast<std::size_t>(level.radix), .drop = std::exchange(drop, 0)});
    best = largest_of_groups(session, best, level, tournament.carried);
    remaining = std::move(groups);
  }
  return began_on_host ? best : places.on_device(best);
}

Cost largest_cost(std::size_t width, std::size_t longest, int bits, const Tournament& tournament) {
  Cost cost;
  for (const Level level : plan_levels(longest, bits, tournament)) {
    width = divide_up(width, level.radix);
    cost = cost + level_cost(level, bits, tournament.carried) * width;
  }
  return cost;
}

}  // namespace tercet::masked
