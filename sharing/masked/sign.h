#pragma once

// Gadgets that compare, from one-hots of pieces of a mask.

#include "sharing/masked/lane.h"

namespace tercet::masked {

/// How a comparison cuts the bits below the sign into chunks, lowest first.
struct Chunks {
  static constexpr int kMost = 7;    ///< With a borrow from below, which counts as a chunk.
  static constexpr int kWidest = 6;  ///< So that a one-hot fits a word.

  int count = 0;
  int width = 0;
  int wider = 0;  ///< This many chunks have one bit more.

  [[nodiscard]] TERCET_INLINE int width_of(int chunk) const { return width + (chunk < wider ? 1 : 0); }
};

/// For each chunk, XOR shares of "m's chunk is less than λ's" and of "they are equal".
struct ChunkResults {
  Word rest;  ///< The bits of m or λ that are still to be read. In the end, the top one is lowest.
  Word less = 0;
  Word equal = 0;
  int count = 0;

  [[nodiscard]] TERCET_INLINE int place(int width) const { return static_cast<int>(low_bits(~rest, width)); }

  TERCET_INLINE void read(Word one_hot, int width) {
    less |= parity(low_bits(one_hot, place(width))) << count;
    equal |= bit_at(one_hot, place(width)) << count++;
    rest >>= width;
  }
};

/// Reads the chunks of one or more values that have the same mask, and so need only one set of one-hots.
template <int Round, class Lane, class... More>
TERCET_INLINE void compare_chunks(Lane& lane, const Chunks& chunks, ChunkResults& first, More&... more) {
  for (int chunk = 0; chunk < chunks.count; ++chunk) {
    const int width = chunks.width_of(chunk);
    const Word one_hot = lane.template deal_bits<Round>(Word{1} << first.place(width), 1 << width);
    first.read(one_hot, width);
    (more.read(one_hot, width), ...);
  }
}

/// A value above a table's bits, with an XOR share of the borrow out of those.
TERCET_INLINE ChunkResults with_borrow(Word x, Word borrow) {
  return {.rest = x, .less = borrow, .count = 1};
}

/// A bit for each index of `count` bits: the parity of those chunks in `less` above which the index
/// agrees with `equal`.
TERCET_INLINE Word deciding_indices(Word less, Word equal, int count) {
  Word indices = 0;
  for (int chunk = 0; chunk < count; ++chunk) {
    indices ^= (ones(1 << chunk) * bit_at(less, chunk)) << (equal >> chunk << chunk);
  }
  return indices;
}

/// The masked sign bit of a value whose chunks have been compared. Two rounds.
template <int Round, class Lane>
TERCET_INLINE Word sign_of(Lane& lane, const ChunkResults& results) {
  // The highest unequal chunk decides. The top chunk's "less" and the lowest's "equal" need no opening.
  const auto [top, less, equal, count] = results;
  const int below = count - 1;
  const Word own = low_bits(less, below) | (equal >> 1 << below);
  const Word opened = lane.template open_bits<Round>(Lane::kHelper ? 0 : own, 2 * below);
  const Word index = low_bits(Lane::kHelper ? ~opened >> below : opened >> below, below);
  const Word deciding = deciding_indices(opened, index, below);
  const Word all_equal = lane.template deal_bits<Round + 1>(Word{1} << index, 1 << below);
  const Word mask_part = lane.template deal_bits<Round + 1>(deciding, 1 << below);
  const Word borrowed =
      bit_at(less, below) ^ parity(all_equal & deciding) ^ bit_at(mask_part, static_cast<int>(index));
  return lane.template open_bits<Round + 1>(Lane::kHelper ? top : borrowed ^ lane.once(top), 1);
}

/// The masked sign bit of `x`, exactly. Two rounds.
template <int Round, class Lane>
TERCET_INLINE Word is_negative(Lane& lane, ChunkResults x, const Chunks& chunks) {
  compare_chunks<Round>(lane, chunks, x);
  return sign_of<Round>(lane, x);
}

/// Terms, modulo 2^ring, of the sign bit of masked `x`. One round: for each chunk, the helper deals whether
/// it makes the borrow, for each value of the bits that the evaluators will see.
template <int Round, class Lane>
TERCET_INLINE Word sign_terms(Lane& lane, Word x, const Chunks& chunks, int ring) {
  ChunkResults results = {x};
  compare_chunks<Round>(lane, chunks, results);
  const int count = chunks.count;
  const Word own = results.less | (results.equal >> 1 << count);
  const Word opened = lane.template open_bits<Round>(Lane::kHelper ? 0 : own, 2 * count - 1);
  const Word top = results.rest & 1;
  Word sum = 0;
  for (int chunk = 0; chunk < count; ++chunk) {
    // This chunk's "less", and "equal" for those above it.
    const int bits = count - chunk;
    const Word key = bit_at(opened, chunk) | (opened >> (count + chunk) << 1);
    sum += lane.template deal_table<Round + 1>(1 << bits, key, ring, [&](Word seen) {
      return (bits == 1 ? top : 0) + ((seen ^ key) == ones(bits) ? 1 - 2 * top : 0);
    });
  }
  return lane.once(top) + (1 - 2 * top) * sum;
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
