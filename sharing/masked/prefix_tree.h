#pragma once

// A tree with four children at each node, of which each evaluator holds a copy. The copies are equal except
// on the path that a mask's digits spell, which neither can find. It is the incremental point function of
// Boneh, Boyle, Corrigan-Gibbs, Gilboa and Ishai (S&P 2021), with two bits a level. docs/protocols.md has the
// argument.

#include "sharing/chacha.h"
#include "sharing/masked/lane.h"

namespace tercet::masked {

/// A node is a seed of 127 bits above a control bit. On the path, the evaluators' control bits differ.
using TreeNode = Wide;

/// A node's children, the numbers that it carries, or the corrections to either.
struct Four {
  Wide at[4];

  /// Reads every entry, which keeps them in registers.
  [[nodiscard]] TERCET_INLINE Wide pick(Word index) const {
    Wide picked = 0;
    TERCET_UNROLL
    for (Word k = 0; k < 4; ++k) picked |= at[k] & -Wide{k == index};
    return picked;
  }
};

/// What an evaluator keeps of one level.
struct TreeLevel {
  Four child_corrections;
  Four number_corrections;
  Four children;  ///< Of the node that its own digits spell, one level up.
};

/// The generator of one tree. A random salt keeps a guess at a seed from serving against many trees.
struct TreeGrowth {
  Word salt;

  [[nodiscard]] TERCET_INLINE Four raw_children(TreeNode node, int level) const {
    return expand(node, 2 * level);
  }
  [[nodiscard]] TERCET_INLINE Four raw_numbers(TreeNode node, int level) const {
    return expand(node, 2 * level + 1);
  }

  /// The nodes at `level` below `node`.
  [[nodiscard]] TERCET_INLINE Four children(TreeNode node, int level, const Four& corrections) const {
    Four nodes = raw_children(node, level);
    TERCET_UNROLL
    for (int k = 0; k < 4; ++k) nodes.at[k] ^= corrections.at[k] & -(node & 1);
    return nodes;
  }

  /// The first evaluator's numbers less the second's are the level's on the path, and zeros elsewhere.
  [[nodiscard]] TERCET_INLINE Four numbers(TreeNode node, int level, const Four& corrections) const {
    Four parts = raw_numbers(node, level);
    TERCET_UNROLL
    for (int k = 0; k < 4; ++k) parts.at[k] += corrections.at[k] & -(node & 1);
    return parts;
  }

 private:
  [[nodiscard]] TERCET_INLINE Four expand(TreeNode node, int counter) const {
    ChaChaKey key = {};
    TERCET_UNROLL
    for (int i = 0; i < 4; ++i) key.words[i] = static_cast<std::uint32_t>(node >> 1 >> (32 * i));
    const ChaChaBlock block = chacha20(key, salt, counter);
    Four four = {};
    TERCET_UNROLL
    for (int i = 0; i < 16; ++i) four.at[i / 4] |= Wide{block.words[i]} << (32 * (i % 4));
    return four;
  }
};

/// Takes a party down the tree, a level a call. The helper walks the path in both copies and shows the
/// corrections. An evaluator follows digits of its own.
template <class Lane>
class TreeWalk {
 public:
  TERCET_INLINE explicit TreeWalk(Lane& lane) : lane_(lane) {
    const Both<Wide> roots = lane.seeds(127);
    nodes_ = {roots.own << 1 | (Lane::kHelper || lane.is_first() ? 0 : 1), roots.other << 1 | 1};
    const Both<Wide> salts = lane.seeds(64);
    growth_.salt = static_cast<Word>(lane.show(salts.own ^ salts.other, 64));
  }

  [[nodiscard]] TERCET_INLINE TreeGrowth growth() const { return growth_; }

  /// At the helper, `numbers` are what the path's node at this level is to carry, modulo 2^ring.
  TERCET_INLINE TreeLevel descend(int level, Word digit, const Four& numbers, int ring) {
    TreeLevel kept = {};
    if constexpr (Lane::kHelper) kept = correct(level, digit, numbers);
    // The four seeds' corrections add up to zero, so the last need not be sent.
    Wide* corrections = kept.child_corrections.at;
    TERCET_UNROLL
    for (int k = 0; k < 3; ++k) corrections[k] = lane_.show(corrections[k], 128);
    corrections[3] =
        (corrections[0] ^ corrections[1] ^ corrections[2]) >> 1 << 1 | lane_.show(corrections[3], 1);
    for (Wide& correction : kept.number_corrections.at) correction = lane_.show(correction, ring);
    if constexpr (!Lane::kHelper) {
      kept.children = growth_.children(nodes_.own, level, kept.child_corrections);
      nodes_.own = kept.children.pick(digit);
    }
    return kept;
  }

 private:
  /// Makes the copies equal beside the path, and keeps their control bits different on it.
  TERCET_INLINE TreeLevel correct(int level, Word digit, const Four& numbers) {
    const Four first = growth_.raw_children(nodes_.own, level);
    const Four second = growth_.raw_children(nodes_.other, level);
    Wide all = 0;
    TERCET_UNROLL
    for (int k = 0; k < 4; ++k) all ^= first.at[k] ^ second.at[k];
    TreeLevel made = {};
    TERCET_UNROLL
    for (Word k = 0; k < 4; ++k)
      made.child_corrections.at[k] = first.at[k] ^ second.at[k] ^ ((all | 1) & -Wide{k == digit});
    const Wide on_path = made.child_corrections.pick(digit);
    nodes_ = {first.pick(digit) ^ (on_path & -(nodes_.own & 1)),
              second.pick(digit) ^ (on_path & -(nodes_.other & 1))};

    const Four plus = growth_.raw_numbers(nodes_.own, level);
    const Four minus = growth_.raw_numbers(nodes_.other, level);
    TERCET_UNROLL
    for (int k = 0; k < 4; ++k)
      made.number_corrections.at[k] = (2 * (nodes_.own & 1) - 1) * (numbers.at[k] - plus.at[k] + minus.at[k]);
    return made;
  }

  Lane& lane_;
  Both<TreeNode> nodes_;
  TreeGrowth growth_ = {};
};

}  // namespace tercet::masked
