#pragma once

// How each instruction set multiplies vectors and sums the products, for core/cpu_gemm.cc.

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <cstddef>
#include <type_traits>

#include "core/instruction_set.h"
#include "core/portable.h"

namespace tercet {

/// A multiplier's vectors. A tile of `Rows` by `Vectors` multipliers fits the registers.
template <class Lane, std::size_t Bytes, std::size_t Rows, std::size_t Vectors>
struct Lanes {
  typedef Lane Vector __attribute__((vector_size(Bytes)));
  typedef Lane InMemory __attribute__((vector_size(Bytes), aligned(4), may_alias));  ///< Among lanes.
  static constexpr std::size_t kLanes = Bytes / sizeof(Lane);
  static constexpr std::size_t kRows = Rows;
  static constexpr std::size_t kVectors = Vectors;
};

/// A sum of products in each lane of a vector.
template <class Lane, std::size_t Bytes, std::size_t Rows, std::size_t Vectors>
struct Multiplier : Lanes<Lane, Bytes, Rows, Vectors> {
  using Vector = typename Multiplier::Lanes::Vector;
  using InMemory = typename Multiplier::Lanes::InMemory;

  /// `a` is a vector, or one number for all lanes.
  template <class Factor>
  void add_product(const Factor& a, const Vector& b) {
    sum += a * b;
  }

  void add_to(Lane* totals) const { *reinterpret_cast<InMemory*>(totals) += sum; }

  Vector sum = {};
};

namespace multipliers {

// Each of these compiles `work`, and all that it calls, for one multiplier's instructions.

template <class Lane, class Work>
__attribute__((flatten)) void baseline(const Work& work) {
  work(Multiplier<Lane, 16, 2, 4>{});
}

template <class Lane, class Work>
TERCET_AVX2 __attribute__((flatten)) void avx2(const Work& work) {
  work(Multiplier < Lane, 32, std::is_integral_v<Lane> ? 4 : 6, 2 > {});
}

template <class Lane, class Work>
TERCET_AVX512 __attribute__((flatten)) void avx512(const Work& work) {
  work(Multiplier<Lane, 64, 4, 4>{});
}

#ifdef __x86_64__
/// AVX2 has no 64-bit product. One multiply gives low × low, and a second both cross terms, which are
/// summed in 32-bit lanes and shifted up once at the end.
struct Halves : Lanes<Word, 32, 2, 2> {
  template <class Factor>
  TERCET_AVX2 void add_product(const Factor& a, const Vector& b) {
    const auto x = __m256i(a + Vector{});
    Vector low = sum + Vector(_mm256_mul_epu32(x, __m256i(b)));
    auto both = Vector(
        _mm256_add_epi32(__m256i(cross), _mm256_mullo_epi32(_mm256_shuffle_epi32(x, 0xB1), __m256i(b))));
    asm("" : "+x"(low), "+x"(both));  // Stops the compiler from interleaving rows, which would spill sums.
    sum = low;
    cross = both;
  }

  void add_to(Word* totals) const {
    *reinterpret_cast<InMemory*>(totals) += sum + ((cross + (cross >> 32)) << 32);
  }

  Vector sum = {};
  Vector cross = {};
};

template <class Work>
TERCET_AVX2 __attribute__((flatten)) void halves(const Work& work) {
  work(Halves{});
}

/// AVX-512 IFMA multiplies and adds in one instruction, but only the low kBits bits are right.
struct Fused : Multiplier<Word, 64, 4, 4> {
  static constexpr int kBits = 52;

  template <class Factor>
  __attribute__((target("avx512f,avx512ifma"))) void add_product(const Factor& a, const Vector& b) {
    sum = Vector(_mm512_madd52lo_epu64(__m512i(sum), __m512i(a + Vector{}), __m512i(b)));
  }
};

template <class Work>
TERCET_AVX512 __attribute__((target("avx512ifma"), flatten)) void fused(const Work& work) {
  work(Fused{});
}
#endif

}  // namespace multipliers

/// Calls `work` with the fastest Multiplier of `set` whose low `bits` are right.
template <class Lane, class Work>
void with_multiplier(InstructionSet set, [[maybe_unused]] int bits, const Work& work) {
  if (set == InstructionSet::baseline) return multipliers::baseline<Lane>(work);
#ifdef __x86_64__
  if constexpr (std::is_same_v<Lane, Word>) {
    if (set == InstructionSet::avx2) return multipliers::halves(work);
    if (bits <= multipliers::Fused::kBits && __builtin_cpu_supports("avx512ifma"))
      return multipliers::fused(work);
  } else if (set == InstructionSet::avx2) {
    return multipliers::avx2<Lane>(work);
  }
  multipliers::avx512<Lane>(work);
#endif
}

}  // namespace tercet
