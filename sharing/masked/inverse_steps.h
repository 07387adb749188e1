#pragma once

// A negative power over many octaves, in two rounds. protocols/masked/inverse.h describes it.
//
// At each level of a prefix tree, a masked y is h + z − u in that level's unit. The evaluators know z, the
// helper knows u, and h is how far the path's node lies before m's. At exactly one level h is at least 3, and
// was under 3 at the level above. The evaluators try every such node: each carries the weights that
// interpolate a cubic at u, or zeros, and they multiply those by the function at h + z less each point of the
// interpolation.

#include <cmath>

#include "sharing/masked/gadgets.h"
#include "sharing/masked/prefix_tree.h"
#include "sharing/row_kernels.h"

namespace tercet::masked {

/// Shortens each row to `parts` wide terms with the same sum.
struct PartSums {
  RowTerms in;
  std::uint32_t parts;
  std::size_t stride;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const Wide sum =
        in.sum(static_cast<std::uint32_t>(i) / parts, static_cast<std::uint32_t>(i) % parts, parts);
    out[i] = low_word(sum);
    out[stride + i] = high_word(sum);
  }
};

/// How a tree covers y, and how an evaluator keeps one: a TreeHead, and a TreeLevel for each level.
struct InverseTree {
  static constexpr int kUnitBits = 14;    ///< Of z and u, and so of y below its last level.
  static constexpr int kWeightBits = 16;  ///< The fraction bits of what a node carries.
  static constexpr int kLeastNode = 3;

  struct Head {
    Wide masked;
    Wide salt;
  };

  int levels;
  int ring;  ///< Of the result, before the weights' fraction is dropped.

  [[nodiscard]] TERCET_INLINE int bits() const { return kUnitBits + 2 * levels; }
  [[nodiscard]] TERCET_INLINE int unit_log2(int level) const { return bits() - 2 * (level + 1); }
  [[nodiscard]] TERCET_INLINE std::size_t words() const {
    return (sizeof(Head) + levels * sizeof(TreeLevel)) / sizeof(Word);
  }

  [[nodiscard]] TERCET_INLINE Word digit(Wide y, int level) const {
    return static_cast<Word>(y >> unit_log2(level)) & 3;
  }
  [[nodiscard]] TERCET_INLINE std::int64_t within_unit(Wide y, int level) const {
    return static_cast<std::int64_t>(
        low_bits(static_cast<Word>(y >> (unit_log2(level) - kUnitBits)), kUnitBits));
  }

  /// The Chebyshev points of a unit.
  TERCET_INLINE static constexpr std::int64_t point(int k) {
    return k == 0 ? 624 : k == 1 ? 5057 : k == 2 ? 11327 : 15760;
  }

  /// Lagrange's weights at `u`.
  TERCET_INLINE static Four weights(std::int64_t u) {
    Four weights = {};
    for (int k = 0; k < 4; ++k) {
      std::int64_t above = std::int64_t{1} << (kWeightBits + 1);
      std::int64_t below = 1;
      for (int j = 0; j < 4; ++j) {
        above *= j == k ? 1 : u - point(j);
        below *= j == k ? 1 : point(k) - point(j);
      }
      // The division rounds towards zero, so it is given a positive quotient.
      constexpr std::int64_t kLift = std::int64_t{1} << kWeightBits;
      weights.at[k] = static_cast<Wide>(((above + 2 * kLift * below) / below + 1) / 2 - kLift);
    }
    return weights;
  }
};

/// Opens each row's sum plus `addend`, as y, and gives the evaluators the tree of its mask.
struct TreeStep {
  static constexpr int kRounds = 1;
  static constexpr bool kShows = true;
  RowTerms in;
  Word addend;
  int raise;  ///< Bits to gain,
  int drop;   ///< or to lose.
  InverseTree tree;
  Word* out;

  [[nodiscard]] std::size_t words_each() const { return tree.words(); }

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const Wide y =
        lane.template open<0, Wide>((lane.load(in, i) + lane.once(addend)) << raise, tree.bits(), drop);
    if constexpr (Lane::kHelper || Lane::kLast) {
      TreeWalk<Lane> walk(lane);
      auto* head = reinterpret_cast<InverseTree::Head*>(out + i * tree.words());
      if constexpr (!Lane::kHelper) *head = {y, walk.growth().salt};
      for (int level = 0; level < tree.levels; ++level) {
        const Four weights = Lane::kHelper ? InverseTree::weights(tree.within_unit(y, level)) : Four{};
        const TreeLevel kept = walk.descend(level, tree.digit(y, level), weights, tree.ring);
        if constexpr (!Lane::kHelper) reinterpret_cast<TreeLevel*>(head + 1)[level] = kept;
      }
    }
  }
};

/// An evaluator's terms of the function at the children of one node that lies 0, 1 or 2 before m's. One call
/// for each of those three, each level and each row.
struct TreeTerms {
  const Word* trees;
  InverseTree tree;
  bool square_root;
  double scale;  ///< The function's value at 1, in the last level's units of z and the result's last place.
  bool is_first;
  std::size_t stride;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const auto index = static_cast<std::uint32_t>(i);
    const int before = static_cast<int>(index % 3);
    const int level = static_cast<int>(index / 3 % tree.levels);
    const auto* head =
        reinterpret_cast<const InverseTree::Head*>(trees + index / 3 / tree.levels * tree.words());
    const auto* levels = reinterpret_cast<const TreeLevel*>(head + 1);
    const TreeGrowth growth = {static_cast<Word>(head->salt)};
    const Wide masked = head->masked;
    const int digit = static_cast<int>(tree.digit(masked, level));

    // From the deepest level at which that node's line is among those that the walk kept.
    const Wide target = masked - (Wide{4} * before << tree.unit_log2(level));
    int known = level;
    while (known > 0 && low_part_of(target ^ masked, tree.bits()) >> tree.unit_log2(known - 1) != 0) --known;
    Four children = levels[known].children;
    for (; known < level; ++known)
      children = growth.children(children.pick(tree.digit(target, known)), known + 1,
                                 levels[known + 1].child_corrections);

    // A division and a square root round alike everywhere, so the evaluators' factors are equal.
    const double level_scale = ldexp(scale, (square_root ? 1 : 2) * (level + 1 - tree.levels));
    Wide sum = 0;
    for (int child = 0; child < 4; ++child) {
      const int h = 4 * before + digit - child;
      if (h < InverseTree::kLeastNode || (level == 0 && h > 3)) continue;
      const Four weights = growth.numbers(children.pick(child), level, levels[level].number_corrections);
      for (int k = 0; k < 4; ++k) {
        const auto y = static_cast<double>((h << InverseTree::kUnitBits) + tree.within_unit(masked, level) -
                                           InverseTree::point(k));
        sum += weights.at[k] * static_cast<Word>(llrint(level_scale / (square_root ? sqrt(y) : y)));
      }
    }
    sum = is_first ? sum : -sum;
    out[i] = low_word(sum);
    out[stride + i] = high_word(sum);
  }
};

/// Opens each row's sum of those terms, without the weights' fraction. Stores the masked value and its
/// operand.
struct InverseStep {
  static constexpr int kRounds = 1;
  RowTerms in;
  int ring;
  std::size_t stride;
  Word* out;

  [[nodiscard]] static std::size_t words_each() { return 4; }

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    // The terms' low bits are random, so one rounding up and one down leave no bias.
    const Wide term = Lane::kHelper ? 0 : lane.load(in, i) + lane.once(ones(InverseTree::kWeightBits));
    const Opened<Wide> result = open_pair<0>(lane, term >> InverseTree::kWeightBits, ring);
    lane.store_wide(out, stride, i, result.operand);
    lane.store_wide(out + 2 * stride, stride, i, result.masked);
  }
};

}  // namespace tercet::masked
