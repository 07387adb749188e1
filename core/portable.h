#pragma once

// Integer helpers that compile for the host and for a GPU.

#include <cstddef>
#include <cstdint>

#ifdef __CUDACC__
#define TERCET_INLINE __host__ __device__ __forceinline__
#else
#define TERCET_INLINE inline __attribute__((always_inline))
#endif

namespace tercet {

/// An element of a ring of at most 64 bits. Bits above the ring's width are arbitrary.
using Word = std::uint64_t;

/// `bits` ones, for 0 to 64.
TERCET_INLINE constexpr Word ones(int bits) {
  return bits >= 64 ? ~Word{0} : (Word{1} << bits) - 1;
}

TERCET_INLINE constexpr Word low_bits(Word word, int bits) {
  return word & ones(bits);
}

TERCET_INLINE constexpr Word bit_at(Word word, int place) {
  return (word >> place) & 1;
}

/// Reads the low `bits` bits, for 1 to 64, as two's complement.
TERCET_INLINE constexpr std::int64_t to_signed(Word word, int bits) {
  return static_cast<std::int64_t>(word << (64 - bits)) >> (64 - bits);
}

TERCET_INLINE Word parity(Word word) {
#ifdef __CUDA_ARCH__
  return __popcll(word) & 1;
#else
  return __builtin_parityll(word);
#endif
}

TERCET_INLINE constexpr std::size_t divide_up(std::size_t value, std::size_t divisor) {
  return (value + divisor - 1) / divisor;
}

TERCET_INLINE constexpr std::size_t round_up(std::size_t value, std::size_t multiple) {
  return divide_up(value, multiple) * multiple;
}

}  // namespace tercet
