#pragma once

// The two rings in which aby3 checks its products. Each has an Element, and a Sum of products that is reduced
// once. A claim about one word is kPieces claims, whose factors are lifted into the ring.

#include "core/portable.h"

namespace tercet::exact {

/// Integers modulo 2^192, for claims modulo 2^64. The 128 bits to spare outlast every fold of a proof.
struct IntegerDomain {
  struct Element {
    Word limbs[3] = {};

    bool operator==(const Element&) const = default;
  };
  using Sum = Element;

  static constexpr int kPieces = 1;

  TERCET_INLINE static Element add(const Element& a, const Element& b) {
    const __uint128_t low = low_limbs(a) + low_limbs(b);
    return join(low, a.limbs[2] + b.limbs[2] + (low < low_limbs(a) ? 1 : 0));
  }

  TERCET_INLINE static Element subtract(const Element& a, const Element& b) {
    return join(low_limbs(a) - low_limbs(b), a.limbs[2] - b.limbs[2] - (low_limbs(a) < low_limbs(b) ? 1 : 0));
  }

  TERCET_INLINE static void add_product(Sum& sum, const Element& a, const Element& b) {
    const __uint128_t low = __uint128_t{a.limbs[0]} * b.limbs[0] + sum.limbs[0];
    const Word top = a.limbs[0] * b.limbs[2] + a.limbs[1] * b.limbs[1] + a.limbs[2] * b.limbs[0];
    const __uint128_t upper = __uint128_t{a.limbs[0]} * b.limbs[1] + __uint128_t{a.limbs[1]} * b.limbs[0] +
                              (low >> 64) + (__uint128_t{sum.limbs[2] + top} << 64 | sum.limbs[1]);
    sum = {{static_cast<Word>(low), static_cast<Word>(upper), static_cast<Word>(upper >> 64)}};
  }

  TERCET_INLINE static Element finish(const Sum& sum) { return sum; }

  TERCET_INLINE static Element left(Word word, int /*piece*/) { return {{word}}; }
  TERCET_INLINE static Element right(Word word, int /*piece*/) { return {{word}}; }

  /// A result of right(), from its first limb.
  TERCET_INLINE static Element right_of_limb(Word limb) { return {{limb}}; }

  TERCET_INLINE static Element lifted_product(const Element& a, const Element& b) {
    return join(__uint128_t{a.limbs[0]} * b.limbs[0], 0);
  }

  /// What a sum of lifted products says of one piece. It is linear.
  TERCET_INLINE static Word project(const Element& element) { return element.limbs[0]; }

  /// What two words say of a piece, as one element. A sum of these unpacks to the sum for each word: the
  /// middle limb takes the carries.
  TERCET_INLINE static Element pack_claimed(Word first, Word second, int /*piece*/) {
    return {{first, 0, second}};
  }
  TERCET_INLINE static Word unpack_claimed(const Element& sum, int part) {
    return sum.limbs[part == 0 ? 0 : 2];
  }

 private:
  TERCET_INLINE static __uint128_t low_limbs(const Element& a) {
    return __uint128_t{a.limbs[1]} << 64 | a.limbs[0];
  }

  TERCET_INLINE static Element join(__uint128_t low, Word top) {
    return {{static_cast<Word>(low), static_cast<Word>(low >> 64), top}};
  }
};

/// GF(2^64), modulo t^64 + t^4 + t^3 + t + 1, for claims about bits. A piece is eight lanes. Lane a of a left
/// factor is the coefficient of t^a and lane b of a right one that of t^8b, so their product has the AND of
/// lane a at t^9a, and needs no reduction.
struct BitDomain {
  struct Element {
    Word limbs[1] = {};

    bool operator==(const Element&) const = default;
  };
  struct Sum {
    Word low = 0;
    Word high = 0;
  };

  static constexpr int kPieces = 8;

  bool has_instruction = false;  ///< The host has x86's carry-less multiply, in its AVX form.

  TERCET_INLINE static Element add(const Element& a, const Element& b) { return {{a.limbs[0] ^ b.limbs[0]}}; }
  TERCET_INLINE static Element subtract(const Element& a, const Element& b) { return add(a, b); }

  TERCET_INLINE void add_product(Sum& sum, const Element& a, const Element& b) const {
    const Word x = a.limbs[0];
    const Word y = b.limbs[0];
#if defined(__x86_64__) && !defined(__CUDACC__)
    if (has_instruction) {
      // An intrinsic could not be inlined into the kernels' baseline form.
      using Lanes = Word __attribute__((vector_size(16)));
      Lanes product = {};
      asm("vpclmulqdq $0, %2, %1, %0" : "=x"(product) : "x"(Lanes{x, 0}), "x"(Lanes{y, 0}));
      sum = {sum.low ^ product[0], sum.high ^ product[1]};
      return;
    }
#endif
    const Word low = half_product(x, y);
    const Word high = half_product(x >> 32, y >> 32);
    const Word middle = half_product(x ^ (x >> 32), y ^ (y >> 32)) ^ low ^ high;
    sum = {sum.low ^ low ^ (middle << 32), sum.high ^ high ^ (middle >> 32)};
  }

  TERCET_INLINE static Element finish(const Sum& sum) {
    const Word high = sum.high ^ (sum.high >> 60) ^ (sum.high >> 61) ^ (sum.high >> 63);
    return {{sum.low ^ high ^ (high << 1) ^ (high << 3) ^ (high << 4)}};
  }

  TERCET_INLINE static Element left(Word word, int piece) {
    return {{(word >> (8 * piece)) & 0xFF}};
  }

  TERCET_INLINE static Element right(Word word, int piece) {
    return {{((claimed(word, piece) + 0x7F * kEachByte) >> 7) & kEachByte}};
  }

  TERCET_INLINE static Element right_of_limb(Word limb) {
    return {{limb & kEachByte}};
  }

  /// No two lanes meet, so there is no carry.
  TERCET_INLINE static Element lifted_product(const Element& a, const Element& b) {
    return {{a.limbs[0] * b.limbs[0]}};
  }

  TERCET_INLINE static Word claimed(Word word, int piece) {
    return (left(word, piece).limbs[0] * kEachByte) & kDiagonal;
  }
  TERCET_INLINE static Word project(const Element& element) {
    return element.limbs[0] & kDiagonal;
  }
  TERCET_INLINE static Element pack_claimed(Word first, Word second, int piece) {
    return {{left(first, piece).limbs[0] | left(second, piece).limbs[0] << 8}};
  }
  TERCET_INLINE static Word unpack_claimed(const Element& sum, int part) {
    return claimed(sum.limbs[0], part);
  }

 private:
  static constexpr Word kEachByte = 0x0101010101010101;
  static constexpr Word kDiagonal = 0x8040201008040201;

  TERCET_INLINE static Word wide_product(std::uint32_t a, std::uint32_t b) {
#ifdef __CUDA_ARCH__
    Word product;  // By itself, nvcc follows each with an addition of zero.
    asm("mul.wide.u32 %0, %1, %2;" : "=l"(product) : "r"(a), "r"(b));
    return product;
#else
    return Word{a} * b;
#endif
  }

  /// The carry-less product of the low halves. Among every fourth bit, at most eight products meet at one
  /// place, so their carries never reach the next.
  TERCET_INLINE static Word half_product(Word x, Word y) {
    constexpr std::uint32_t kFourths = 0x11111111;
    Word product = 0;
    for (int place = 0; place < 4; ++place) {
      Word sum = 0;
      for (int i = 0; i < 4; ++i) {
        sum ^= wide_product(static_cast<std::uint32_t>(x) & (kFourths << i),
                            static_cast<std::uint32_t>(y) & (kFourths << ((place - i) & 3)));
      }
      product |= sum & ((Word{kFourths} << 32 | kFourths) << place);
    }
    return product;
  }
};

}  // namespace tercet::exact
