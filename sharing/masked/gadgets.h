#pragma once

// Small protocols on one element, from which the steps are built. `Round` is the first round that a
// gadget uses, so gadgets called with the same one run side by side. docs/protocols.md has the algebra.

#include "core/portable.h"

namespace tercet::masked {

using Wide = __uint128_t;

/// Widens masked `x` from `bits` to `ring` bits, exactly. Needs |x| < 2^(bits − 2). One round.
template <int Round, class Lane>
TERCET_INLINE Word extend(Lane& lane, Word x, int bits, int ring) {
  // With the offset x is non-negative and its top bit clear, so m − λ wraps just when λ has its top bit
  // set and m has not.
  const Word offset = lane.constant(Word{1} << (bits - 2));
  const Word shifted = low_bits(x + offset, bits);
  const Word top = shifted >> (bits - 1);
  const Word mask_top = lane.template deal<Round>(top, ring - bits);
  const Word wrap = lane.template open<Round>((1 - top) * mask_top, ring - bits);
  return shifted - offset + (wrap << bits);
}

/// Terms, modulo 2^ring, of the square of masked `x`. Needs |x| < 2^(bits − 2), and a ring of at least two
/// more bits. No round: x is m − λ, plus 2^bits where extend() would find a wrap, and the helper deals what
/// the square of that needs of λ.
template <int Round, class Lane>
TERCET_INLINE Word square(Lane& lane, Word x, int bits, int ring) {
  const Word offset = lane.constant(Word{1} << (bits - 2));
  const Word shifted = low_bits(x + offset, bits);
  const Word top = shifted >> (bits - 1);
  const Word mask = lane.template deal<Round>(shifted, ring - 1);
  const Word mask_top = lane.template deal<Round>(top, ring - bits - 1);
  const Word mask_rest = lane.template deal<Round>(top * ((top << (bits - 1)) - shifted), ring - bits - 1);
  if (Lane::kHelper) return shifted * shifted;
  const Word seen = shifted - offset;
  return lane.once(seen * seen) - 2 * seen * mask + ((1 - top) * (seen * mask_top + mask_rest) << (bits + 1));
}

/// Terms, modulo 2^ring, of a masked bit. No round.
template <int Round, class Lane>
TERCET_INLINE Word bit_terms(Lane& lane, Word bit, int ring) {
  const Word mask = lane.template deal<Round>(bit, ring);
  return lane.once(bit) + (1 - 2 * bit) * mask;
}

/// Terms, modulo 2^ring, of masked `bit` times masked `x`. No round.
template <int Round, class Lane>
TERCET_INLINE Word select(Lane& lane, Word bit, Word x, int ring) {
  const Word chosen = bit_terms<Round>(lane, bit, ring);
  const Word correction = lane.template deal<Round>(x * (1 - 2 * bit), ring);
  return Lane::kHelper ? -x * bit : x * chosen - bit * correction;
}

/// As select(), by the AND of `count` masked `flags`. No round: the helper deals an answer for each value of
/// the bits that the evaluators will see.
template <int Round, class Lane>
TERCET_INLINE Word select_all(Lane& lane, Word flags, int count, Word x, int ring) {
  if (count == 1) return select<Round>(lane, flags, x, ring);
  Word term = 0;
  for (Word seen = 0; seen <= ones(count); ++seen) {
    const Word chosen = (seen ^ flags) == ones(count) ? 1 : 0;
    const Word chosen_part = lane.template deal<Round>(chosen, ring);
    const Word mask_part = lane.template deal<Round>(chosen * x, ring);
    if (seen == flags) term = chosen_part * x - mask_part;
  }
  return term;
}

/// A masked value that is still to be multiplied by a sign, +1 or −1, that the helper alone knows.
struct Signed {
  Word masked;
  Word sign;
};

/// As select(), and removes the sign.
template <int Round, class Lane>
TERCET_INLINE Word select(Lane& lane, Word bit, Signed x, int ring) {
  const Word if_clear = lane.template deal<Round>(x.sign * bit, ring);
  const Word if_set = lane.template deal<Round>(x.sign * (1 - bit), ring);
  const Word correction = lane.template deal<Round>(x.masked * x.sign * (1 - 2 * bit), ring);
  if (Lane::kHelper) return -x.masked * x.sign * bit;
  return x.masked * (if_clear + bit * (if_set - if_clear)) - bit * correction;
}

/// As the signed select() by the AND of `count` masked `flags`, and widens from `bits` to `ring` bits too.
/// Needs |x| < 2^(bits − 2). No round: the helper deals an answer for each value of the bits that the
/// evaluators will see.
template <int Round, class Lane>
TERCET_INLINE Word select_wide(Lane& lane, Word flags, int count, Signed x, int bits, int ring) {
  const Word offset = lane.constant(Word{1} << (bits - 2));
  const Word shifted = low_bits(x.masked + offset, bits);
  const Word top = shifted >> (bits - 1);
  Word term = 0;
  for (Word seen = 0; seen <= ones(count); ++seen) {
    const Word factor = (seen ^ flags) == ones(count) ? x.sign : 0;
    const Word factor_part = lane.template deal<Round>(factor, ring);
    const Word if_top_clear = lane.template deal<Round>(factor * ((top << bits) - shifted), ring);
    const Word if_top_set = lane.template deal<Round>(-factor * shifted, ring);
    if (seen == flags) term = factor_part * (shifted - offset) + (top != 0 ? if_top_set : if_top_clear);
  }
  return term;
}

/// How a comparison cuts the bits below the sign into chunks, lowest first.
struct Chunks {
  static constexpr int kMost = 7;    ///< With a borrow from below, which counts as a chunk.
  static constexpr int kWidest = 6;  ///< So that a one-hot fits a word.

  int count = 0;
  int width = 0;
  int wider = 0;  ///< This many chunks have one bit more.

  [[nodiscard]] TERCET_INLINE int width_of(int chunk) const { return width + (chunk < wider ? 1 : 0); }
};

/// A bit for each index of `count` bits: the parity of those chunks in `less` above which the index
/// agrees with `equal`.
TERCET_INLINE Word deciding_indices(Word less, Word equal, int count) {
  Word indices = 0;
  for (int chunk = 0; chunk < count; ++chunk) {
    indices ^= (ones(1 << chunk) * bit_at(less, chunk)) << (equal >> chunk << chunk);
  }
  return indices;
}

/// The masked sign bit of m − λ − borrow, exactly. `borrow` is an XOR share, read if `Borrows`. Two rounds.
template <int Round, bool Borrows = false, class Lane>
TERCET_INLINE Word is_negative(Lane& lane, Word x, const Chunks& chunks, Word borrow = 0) {
  // For each chunk, XOR shares of "m's chunk is less than λ's" and of "they are equal".
  Word less = borrow;
  Word equal = 0;
  int count = Borrows ? 1 : 0;
  for (int chunk = 0; chunk < chunks.count; ++chunk, ++count) {
    const int width = chunks.width_of(chunk);
    const int place = static_cast<int>(low_bits(~x, width));
    const Word one_hot = lane.template deal_bits<Round>(Word{1} << place, 1 << width);
    less |= parity(low_bits(one_hot, place)) << count;
    equal |= bit_at(one_hot, place) << count;
    x >>= width;
  }

  // The highest unequal chunk decides. The top chunk's "less" and the lowest's "equal" need no opening.
  const int below = count - 1;
  const Word own = low_bits(less, below) | (equal >> 1 << below);
  const Word opened = lane.template open_bits<Round>(Lane::kHelper ? 0 : own, 2 * below);
  const Word index = low_bits(Lane::kHelper ? ~opened >> below : opened >> below, below);
  const Word deciding = deciding_indices(opened, index, below);
  const Word all_equal = lane.template deal_bits<Round + 1>(Word{1} << index, 1 << below);
  const Word mask_part = lane.template deal_bits<Round + 1>(deciding, 1 << below);
  const Word borrowed =
      bit_at(less, below) ^ parity(all_equal & deciding) ^ bit_at(mask_part, static_cast<int>(index));
  return lane.template open_bits<Round + 1>(Lane::kHelper ? x : borrowed ^ lane.once(x), 1);
}

/// Deals a one-hot of 2^index_bits bits, for up to 7, by XOR. One of 64 bits or fewer is repeated in the
/// upper word, so that 64 bits rotate as 128 do.
template <int Round, class Lane>
TERCET_INLINE Wide deal_one_hot(Lane& lane, int place, int index_bits) {
  const Wide unit = Wide{1} << place;
  const Word low =
      lane.template deal_bits<Round>(static_cast<Word>(unit), index_bits < 7 ? 1 << index_bits : 64);
  const Word high = index_bits < 7 ? low : lane.template deal_bits<Round>(static_cast<Word>(unit >> 64), 64);
  return Wide{high} << 64 | low;
}

/// The masked AND of `count` masked bits, for up to 7. One round.
template <int Round, class Lane>
TERCET_INLINE Word all_set(Lane& lane, Word bits, int count) {
  const Wide one_hot = deal_one_hot<Round>(lane, static_cast<int>(low_bits(~bits, count)), count);
  return lane.template open_bits<Round>(
      Lane::kHelper ? 0 : static_cast<Word>(one_hot >> low_bits(bits, count)), 1);
}

}  // namespace tercet::masked
