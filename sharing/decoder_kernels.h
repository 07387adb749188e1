#pragma once

// Local kernels of a decoder's attention. sharing/masked/pages.h launches them.

#include "sharing/row_kernels.h"

namespace tercet {

/// Turns pairs of columns of each head: terms by public factors, or operands by operands.
struct Rotate {
  TermReader in;
  const Word* factors;  ///< For each token and pair, a cosine and a sine.
  std::uint32_t width;
  std::uint32_t head_width;
  std::uint32_t distance;  ///< Between the two of a pair: 1, or half a head.
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const auto index = static_cast<std::uint32_t>(i);
    const std::uint32_t column = index % head_width;
    const std::uint32_t pair = distance == 1 ? column / 2 : column % distance;
    const Word* factor = factors + std::size_t{index / width} * head_width + 2 * pair;
    const bool is_second = column / distance % 2 == 1;
    out[i] = in[i] * factor[0] + (is_second ? in[i - distance] : -in[i + distance]) * factor[1];
  }
};

/// The slots whose keys and values one page holds.
inline constexpr std::uint32_t kPageSlots = 16;

/// Where one token of a step lies in its sequence.
struct TokenPlace {
  Word* const* pages;
  const Word* present;  ///< For each marked slot, an operand of 1 if it counts. Later ones all do.
  std::uint32_t marked_slots;
  std::uint32_t slot;
};

/// The keys or the values of one layer. A page has them from `offset` on, as [key heads, slots, head width].
struct PagedHeads {
  const TokenPlace* tokens;
  std::size_t offset;
  std::uint32_t key_heads;
  std::uint32_t head_width;

  [[nodiscard]] TERCET_INLINE Word* at(std::uint32_t token, std::uint32_t key_head,
                                       std::uint32_t slot) const {
    return tokens[token].pages[slot / kPageSlots] + offset +
           std::size_t{key_head * kPageSlots + slot % kPageSlots} * head_width;
  }
};

/// Copies [tokens, key heads, head width] to the tokens' slots.
struct StoreInPages {
  const Word* in;
  PagedHeads cache;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::uint32_t head = static_cast<std::uint32_t>(i) / cache.head_width;
    const std::uint32_t token = head / cache.key_heads;
    cache.at(token, head % cache.key_heads, cache.tokens[token].slot)[i % cache.head_width] = in[i];
  }
};

/// Each head of each token is a row, with its query's product with the key of every slot up to its own. The
/// products of slots that count gain `raise`.
struct PagedScores {
  const Word* queries;
  PagedHeads keys;
  RowMap rows;
  std::uint32_t heads;
  Word raise;  ///< This party's operand of it.
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::uint32_t row = rows.row_of(i);
    const auto slot = static_cast<std::uint32_t>(i - rows.start(row));
    const TokenPlace& place = keys.tokens[row / heads];
    const Word* query = queries + std::size_t{row} * keys.head_width;
    const Word* key = keys.at(row / heads, row % heads / (heads / keys.key_heads), slot);
    Word sum = raise * (slot < place.marked_slots ? place.present[slot] : 1);
    for (std::uint32_t j = 0; j < keys.head_width; ++j) sum += query[j] * key[j];
    out[i] = sum;
  }
};

/// For each of those rows, its slots' values times their weights. One call does a few columns of a head, over
/// one in `parts` of the pages. Each column's parts lie together.
struct PagedMix {
  static constexpr std::uint32_t kColumns = 4;
  const Word* weights;
  PagedHeads values;
  RowMap rows;
  std::uint32_t heads;
  std::uint32_t parts;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::uint32_t width = values.head_width;
    const auto calls = static_cast<std::uint32_t>(divide_up(width, kColumns));
    const std::uint32_t row = static_cast<std::uint32_t>(i) / calls / parts;
    const std::uint32_t part = static_cast<std::uint32_t>(i) / calls % parts;
    const std::uint32_t first = static_cast<std::uint32_t>(i) % calls * kColumns;
    const std::uint32_t token = row / heads;
    const std::uint32_t key_head = row % heads / (heads / values.key_heads);
    const Word* weight = weights + rows.start(row);
    Word sums[kColumns] = {};
    const std::uint32_t end = values.tokens[token].slot + 1;
    for (std::uint32_t start = part * kPageSlots; start < end; start += parts * kPageSlots) {
      const Word* value = values.at(token, key_head, start) + first;
      const std::uint32_t stop = start + kPageSlots < end ? start + kPageSlots : end;
      for (std::uint32_t slot = start; slot < stop; ++slot, value += width) {
#ifndef __CUDACC__
#pragma GCC unroll 4
#endif
        for (std::uint32_t j = 0; j < kColumns; ++j)
          sums[j] += first + j < width ? weight[slot] * value[j] : 0;
      }
    }
    for (std::uint32_t j = 0; j < kColumns; ++j) {
      if (first + j < width) out[(std::size_t{row} * width + first + j) * parts + part] = sums[j];
    }
  }
};

}  // namespace tercet
