#pragma once

// Steps that turn a client's ids and lengths into tensors. protocols/masked/inputs.h describes them.

#include "sharing/masked/gadgets.h"
#include "sharing/masked/sign.h"

namespace tercet::masked {

/// For each position, 1 if it is at most (length − 1) modulo 2^length_bits, and otherwise 0.
struct PresenceStep {
  static constexpr int kRounds = 3;
  const Word* lengths;
  int length_bits;
  std::uint32_t tokens;
  Chunks chunks;
  int ring;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const Word position = lane.constant(static_cast<std::uint32_t>(i) % tokens);
    const Word length = lane.load(lengths, static_cast<std::uint32_t>(i) / tokens);
    // With zeros above both m and λ, the sign of m − λ says whether it wraps. Subtracting the position
    // changes the number of wraps just when it exceeds the value.
    const Word last = low_bits(length - lane.constant(1), length_bits);
    Word present = lane.constant(last < position ? 0 : 1) ^ is_negative<0>(lane, {last}, chunks);
    present ^= is_negative<0>(lane, {low_bits(last - position, length_bits)}, chunks);
    const Word value = lane.template open<2>(bit_terms<2>(lane, present, ring), ring);
    lane.store(out, i, lane.template operand<3>(value, ring));
  }
};

/// Deals one word of a token's one-hot at −λ. The helper keeps the first evaluator's part.
struct OneHotStep {
  static constexpr int kRounds = 0;
  const Word* ids;
  int id_bits;
  std::uint32_t words;  ///< In one one-hot.
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    const Word place = low_bits(-lane.load(ids, static_cast<std::uint32_t>(i) / words), id_bits);
    const Word word = place / 64 == static_cast<std::uint32_t>(i) % words ? Word{1} << place % 64 : 0;
    lane.store(out, i, lane.template deal_bits<0>(word, 64));
  }
};

/// The evaluators' selected rows differ by the wanted row times a sign. This gives terms of the row.
struct UnsignStep {
  static constexpr int kRounds = 1;
  const Word* rows;  ///< At the evaluators.
  const Word* ids;
  const Word* one_hots;
  int id_bits;
  std::uint32_t words;
  std::uint32_t width;
  int ring;
  Word* out;

  template <class Lane>
  TERCET_INLINE void run(Lane& lane, std::size_t i) const {
    Word term = 0;
    Word sign = 0;
    if constexpr (Lane::kHelper) {
      const std::size_t token = static_cast<std::uint32_t>(i) / width;
      const Word place = low_bits(-lane.load(ids, token), id_bits);
      sign = 2 * bit_at(lane.load(one_hots, token * words + place / 64), static_cast<int>(place % 64)) - 1;
    } else {
      term = lane.is_first() ? lane.load(rows, i) : -lane.load(rows, i);
    }
    const Word row = lane.template open<0>(term, ring);
    lane.store(out, i, row * (lane.template deal<1>(sign, ring) - sign));
  }
};

}  // namespace tercet::masked
