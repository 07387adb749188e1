#pragma once

// What a step does to numbers, besides C++'s operators. sharing/word_vector.h has the same for vectors, so
// that one source serves both.

#include <type_traits>

#include "core/portable.h"

/// Before a short loop of fixed length. nvcc unrolls those by itself.
#ifdef __CUDACC__
#define TERCET_UNROLL
#else
#define TERCET_UNROLL _Pragma("GCC unroll 16")
#endif

namespace tercet {

/// An element of a ring of at most 128 bits.
using Wide = __uint128_t;

TERCET_INLINE Wide join_words(Word high, Word low) {
  return Wide{high} << 64 | low;
}

TERCET_INLINE Word low_word(Wide number) {
  return static_cast<Word>(number);
}

TERCET_INLINE Word high_word(Wide number) {
  return static_cast<Word>(number >> 64);
}

/// Word for a Word or a Wide, and likewise for their vectors.
template <class Number>
using WordsOf = decltype(low_word(Number{}));

template <class Number>
inline constexpr bool kIsWide = !std::is_same_v<Number, WordsOf<Number>>;

/// low_bits() for a Word or a Wide, and at least one bit.
template <class Number>
TERCET_INLINE Number low_part_of(const Number& number, int bits) {
  using Mask = std::conditional_t<kIsWide<Number>, Wide, Word>;
  return number & (~Mask{0} >> (8 * static_cast<int>(sizeof(Mask)) - bits));
}

/// A secret place of a bit, by which to shift.
TERCET_INLINE int as_place(Word place) {
  return static_cast<int>(place);
}

TERCET_INLINE Word one_if_equal(Word a, Word b) {
  return a == b ? 1 : 0;
}

/// For indices, which are below 2^31.
TERCET_INLINE std::uint32_t if_less(std::uint32_t a, std::uint32_t b, std::uint32_t then,
                                    std::uint32_t otherwise) {
  return a < b ? then : otherwise;
}

TERCET_INLINE Word one_of_sixteen(const Word* table, Word index) {
  return table[index];
}

/// Wide numbers whose upper words lie `stride` after their lower ones.
struct WideWords {
  const Word* words = nullptr;
  std::size_t stride = 0;

  TERCET_INLINE Wide operator[](std::size_t i) const { return join_words(words[stride + i], words[i]); }
};

/// Element `i` of `source`, and for vectors those that follow it.
template <class Words, class Source>
TERCET_INLINE auto load_at(const Source& source, std::size_t i) {
  if constexpr (std::is_same_v<Words, Word>) {
    return source[i];
  } else {
    return Words::load(source, i);
  }
}

TERCET_INLINE void store_at(Word* out, std::size_t i, Word value) {
  out[i] = value;
}

}  // namespace tercet
