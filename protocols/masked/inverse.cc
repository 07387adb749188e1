#include "protocols/masked/inverse.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "protocols/masked/run_step.h"

namespace tercet::masked {
namespace {

/// The least result is at least 2 to this power, in its last place.
constexpr int kPrecision = 14;

/// A longer row is first cut down to about its square root, so that no sum is a long loop.
constexpr std::size_t kLongestSum = 32;

/// How a tree covers y: below 3 of its first level's units, and from 3 of its last's. Opening y moves it by
/// far less than the margin.
struct Cover {
  static constexpr double kMargin = 1.001;

  explicit Cover(const Inverse& inverse)
      : first_unit_log2(std::ilogb(inverse.most * kMargin / InverseTree::kLeastNode) + 1),
        levels(1 + (first_unit_log2 - std::ilogb(inverse.least / kMargin / InverseTree::kLeastNode) + 1) / 2),
        drop(first_unit_log2 - 2 * (levels - 1) - InverseTree::kUnitBits) {}

  int first_unit_log2;
  int levels;
  int drop;  // Of x's bits, as y is opened. It may be negative.
};

double value_at(const Inverse& inverse, double y) {
  y = std::ldexp(y, -inverse.fraction);
  return inverse.factor / (inverse.square_root ? std::sqrt(y) : y);
}

TreeStep tree_step(const Inverse& inverse, int ring) {
  ensure(inverse.least > 0 && inverse.least <= inverse.most && inverse.input_ring() <= 128 &&
             value_at(inverse, inverse.least) < std::ldexp(1, 60 - inverse.result_fraction()) &&
             ring + InverseTree::kWeightBits <= 128,
         "an inverse cannot span ", inverse.least, " to ", inverse.most, " in ", ring, " bits");
  const Cover cover(inverse);
  return {.addend = inverse.addend,
          .raise = std::max(0, -cover.drop),
          .drop = std::max(0, cover.drop),
          .tree = {cover.levels, ring + InverseTree::kWeightBits}};
}

/// Rows of wide terms, with the buffer that they are in.
struct Summands {
  RowTerms terms;
  Buffer words;
};

template <class Kernel>
Summands compute_summands(Device& device, Kernel kernel, const Rows& rows, std::size_t work) {
  const Buffer words = device.allocate(2 * rows.size());
  kernel.stride = rows.size();
  kernel.out = words.data();
  launch(device, kernel, rows.size(), work);
  return {{{words.data()}, words.data() + rows.size(), rows.map()}, words};
}

Summands shortened(Device& device, const Summands& x) {
  const RowMap& rows = x.terms.rows;
  if (rows.width <= kLongestSum) return x;
  const auto parts = static_cast<std::uint32_t>(std::sqrt(rows.width));
  return compute_summands(device, PartSums{x.terms, parts}, Rows(rows.rows, parts), parts);
}

}  // namespace

int Inverse::input_ring() const {
  return Cover(*this).first_unit_log2 + 2;
}

int Inverse::result_fraction() const {
  return kPrecision - std::ilogb(value_at(*this, most));
}

RowFactors invert_sums(Session& session, const WideTerms& x, const Rows& rows, const Inverse& inverse,
                       int ring) {
  ensure(
      x.low.size() == rows.size() && x.low.fraction == inverse.fraction && x.low.ring >= inverse.input_ring(),
      "the formats of an inverse do not fit together");
  Device& device = session.device();
  TreeStep step = tree_step(inverse, ring);
  const Summands sums =
      shortened(device, {{session.local().reader(x.low), x.high.data(), rows.map()}, x.low.words});
  step.in = sums.terms;
  const Buffer trees = run_step(session, step, rows.count(), {sums.words, x.high}, Roles{});

  Summands values;
  if (session.party() != kHelper) {
    const double scale =
        std::ldexp(value_at(inverse, std::ldexp(1, step.drop - step.raise)), inverse.result_fraction());
    constexpr std::size_t kWork = 256;
    values = compute_summands(
        device, TreeTerms{trees.data(), step.tree, inverse.square_root, scale, session.party() == 0},
        Rows(rows.count(), 3 * step.tree.levels), kWork);
  }
  return {run_step(session, InverseStep{values.terms, ring}, rows.count(), {values.words}), ring,
          inverse.result_fraction()};
}

Operand invert(Session& session, const Terms& x, const Inverse& inverse, int ring) {
  ensure(ring <= kFullRing, "an operand cannot have ", ring, " bits");
  const RowFactors factors = invert_sums(session, {x}, Rows(x.size(), 1), inverse, ring);
  return {factors.words.slice(0, x.size()), ring, factors.fraction};
}

Cost invert_cost(const Inverse& inverse, int ring) {
  return cost_of(tree_step(inverse, ring)) + cost_of(InverseStep{.ring = ring});
}

}  // namespace tercet::masked
