#pragma once

// The two kernels behind include/tercet/sharing.h.

#include "core/mersenne.h"

namespace tercet::sharing {

/// Arithmetic in one of the library's domains. Every element is at most `largest`.
struct Residues {
  static constexpr Word kRing32 = ones(32);
  static constexpr Word kRing64 = ones(64);
  static constexpr Word kField31 = ones(31) - 1;
  static constexpr Word kField61 = mersenne::kPrime - 1;
  static constexpr Word kField64 = ones(64) - ones(32);

  Word largest;

  [[nodiscard]] TERCET_INLINE bool is_ring() const { return (largest & 1) == 1; }

  [[nodiscard]] TERCET_INLINE Word add(Word a, Word b) const {
    return a + b - (a > largest - b ? largest + 1 : 0);
  }

  [[nodiscard]] TERCET_INLINE Word subtract(Word a, Word b) const {
    return a - b + (a < b ? largest + 1 : 0);
  }

  /// low + 2^64 · high. Uniform words give an element within 2^−95 of uniform.
  [[nodiscard]] TERCET_INLINE Word reduce(Word low, Word high) const {
    if (is_ring()) return low & largest;
    if (largest == kField61) return mersenne::reduce(low, high);
    if (largest == kField31) return (low % ones(31) + high % ones(31) * 4) % ones(31);
    // 2^64 is 2^32 − 1, and 2^96 is −1.
    const Word rest = subtract(low > largest ? low - largest - 1 : low, high >> 32);
    return add(rest, low_bits(high, 32) * ones(32));
  }

  [[nodiscard]] TERCET_INLINE Word multiply(Word a, Word b) const {
    const __uint128_t product = __uint128_t{a} * b;
    return reduce(static_cast<Word>(product), static_cast<Word>(product >> 64));
  }
};

/// Makes an element of each two words of a keystream.
struct DrawElements {
  Residues residues;
  const Word* stream;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    out[i] = residues.reduce(stream[2 * i], stream[2 * i + 1]);
  }
};

/// factor · a · b, where a null vector is all ones.
struct Term {
  Word factor = 1;
  const Word* a = nullptr;
  const Word* b = nullptr;
};

struct SumTerms {
  Residues residues;
  const Term* terms;
  std::size_t count;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    Word sum = 0;
    for (const Term* term = terms; term != terms + count; ++term) {
      Word value = term->a == nullptr ? 1 : term->a[i];
      if (term->b != nullptr) value = residues.multiply(value, term->b[i]);
      if (term->factor != 1) value = residues.multiply(value, term->factor);
      sum = residues.add(sum, value);
    }
    out[i] = sum;
  }
};

}  // namespace tercet::sharing
