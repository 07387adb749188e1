#pragma once

// The field of integers modulo 2^61 − 1, for the host and for a GPU. Elements are below the prime.

#include "core/portable.h"

namespace tercet::mersenne {

inline constexpr int kBits = 61;
inline constexpr Word kPrime = (Word{1} << kBits) - 1;

TERCET_INLINE constexpr Word reduce(Word word) {
  const Word folded = (word & kPrime) + (word >> kBits);
  return folded >= kPrime ? folded - kPrime : folded;
}

/// low + 2^64 · high. Uniform words give an element within 2^−122 of uniform.
TERCET_INLINE constexpr Word reduce(Word low, Word high) {
  return reduce(reduce(low) + reduce(reduce(high) << 3));
}

TERCET_INLINE constexpr Word add(Word a, Word b) {
  return a + b >= kPrime ? a + b - kPrime : a + b;
}

TERCET_INLINE constexpr Word subtract(Word a, Word b) {
  return a >= b ? a - b : a + kPrime - b;
}

TERCET_INLINE constexpr Word multiply(Word a, Word b) {
  const __uint128_t product = __uint128_t{a} * b;
  return reduce((static_cast<Word>(product) & kPrime) + static_cast<Word>(product >> kBits));
}

/// The element that a word in two's complement stands for.
TERCET_INLINE constexpr Word from_signed(Word word) {
  return bit_at(word, 63) == 0 ? reduce(word) : subtract(0, reduce(-word));
}

}  // namespace tercet::mersenne
