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
template <class Words>
struct ChunkResults {
  Words rest;  ///< The bits of m or λ that are still to be read. In the end, the top one is lowest.
  Words less = 0;
  Words equal = 0;
  int count = 0;

  [[nodiscard]] TERCET_INLINE auto place(int width) const { return as_place(low_bits(~rest, width)); }

  TERCET_INLINE void read(Words one_hot, int width) {
    less |= parity(low_bits(one_hot, place(width))) << count;
    equal |= bit_at(one_hot, place(width)) << count++;
    rest >>= width;
  }
};

/// Reads the chunks of one or more values that have the same mask, and so need only one set of one-hots.
template <int Round, class Lane, class... More>
TERCET_INLINE void compare_chunks(Lane& lane, const Chunks& chunks, ChunkResults<WordOf<Lane>>& first,
                                  More&... more) {
  for (int chunk = 0; chunk < chunks.count; ++chunk) {
    const int width = chunks.width_of(chunk);
    const auto one_hot = lane.template deal_bits<Round>(Word{1} << first.place(width), 1 << width);
    first.read(one_hot, width);
    (more.read(one_hot, width), ...);
  }
}

/// A value above a table's bits, with an XOR share of the borrow out of those.
template <class Words>
TERCET_INLINE ChunkResults<Words> with_borrow(Words x, Words borrow) {
  return {.rest = x, .less = borrow, .count = 1};
}

/// A bit for each index of `count` bits: the parity of those chunks in `less` above which the index
/// agrees with `equal`.
template <class Words>
TERCET_INLINE Words deciding_indices(Words less, Words equal, int count) {
  Words indices = 0;
  for (int chunk = 0; chunk < count; ++chunk) {
    indices ^= (ones(1 << chunk) * bit_at(less, chunk)) << as_place(equal >> chunk << chunk);
  }
  return indices;
}

/// The masked sign bit of a value whose chunks have been compared. Two rounds.
template <int Round, class Lane>
TERCET_INLINE WordOf<Lane> sign_of(Lane& lane, const ChunkResults<WordOf<Lane>>& results) {
  // The highest unequal chunk decides. The top chunk's "less" and the lowest's "equal" need no opening.
  const auto [top, less, equal, count] = results;
  const int below = count - 1;
  const auto own = low_bits(less, below) | (equal >> 1 << below);
  const auto opened = lane.template open_bits<Round>(Lane::kHelper ? 0 : own, 2 * below);
  const auto index = low_bits(Lane::kHelper ? ~opened >> below : opened >> below, below);
  const auto deciding = deciding_indices(opened, index, below);
  const auto all_equal = lane.template deal_bits<Round + 1>(Word{1} << as_place(index), 1 << below);
  const auto mask_part = lane.template deal_bits<Round + 1>(deciding, 1 << below);
  const auto borrowed =
      bit_at(less, below) ^ parity(all_equal & deciding) ^ bit_at(mask_part, as_place(index));
  return lane.template open_bits<Round + 1>(Lane::kHelper ? top : borrowed ^ lane.once(top), 1);
}

/// The masked sign bit of `x`, exactly. Two rounds.
template <int Round, class Lane>
TERCET_INLINE WordOf<Lane> is_negative(Lane& lane, ChunkResults<WordOf<Lane>> x, const Chunks& chunks) {
  compare_chunks<Round>(lane, chunks, x);
  return sign_of<Round>(lane, x);
}

/// Terms, modulo 2^ring, of the sign bit of masked `x`. One round: for each chunk, the helper deals whether
/// it makes the borrow, for each value of the bits that the evaluators will see.
template <int Round, class Lane>
TERCET_INLINE WordOf<Lane> sign_terms(Lane& lane, WordOf<Lane> x, const Chunks& chunks, int ring) {
  ChunkResults<WordOf<Lane>> results = {x};
  compare_chunks<Round>(lane, chunks, results);
  const int count = chunks.count;
  const auto own = results.less | (results.equal >> 1 << count);
  const auto opened = lane.template open_bits<Round>(Lane::kHelper ? 0 : own, 2 * count - 1);
  const auto top = results.rest & 1;
  WordOf<Lane> sum = 0;
  for (int chunk = 0; chunk < count; ++chunk) {
    // This chunk's "less", and "equal" for those above it.
    const int bits = count - chunk;
    const auto key = bit_at(opened, chunk) | (opened >> (count + chunk) << 1);
    sum += lane.template deal_table<Round + 1>(1 << bits, key, ring, [&](Word seen) {
      return (bits == 1 ? top : 0) + (-one_if_equal(key, seen ^ ones(bits)) & (1 - 2 * top));
    });
  }
  return lane.once(top) + (1 - 2 * top) * sum;
}

/// Deals a one-hot of 2^index_bits bits, for up to 7, by XOR. One of 64 bits or fewer is repeated in the
/// upper word, so that 64 bits rotate as 128 do.
template <int Round, class Lane, class Place>
TERCET_INLINE WideOf<Lane> deal_one_hot(Lane& lane, Place place, int index_bits) {
  const auto unit = WideOf<Lane>{1} << place;
  const auto low = lane.template deal_bits<Round>(low_word(unit), index_bits < 7 ? 1 << index_bits : 64);
  const auto high = index_bits < 7 ? low : lane.template deal_bits<Round>(high_word(unit), 64);
  return join_words(high, low);
}

/// The masked AND of `count` masked bits, for up to 7. One round.
template <int Round, class Lane>
TERCET_INLINE WordOf<Lane> all_set(Lane& lane, WordOf<Lane> bits, int count) {
  const auto one_hot = deal_one_hot<Round>(lane, as_place(low_bits(~bits, count)), count);
  return lane.template open_bits<Round>(
      Lane::kHelper ? 0 : low_word(one_hot >> as_place(low_bits(bits, count))), 1);
}

}  // namespace tercet::masked
