#pragma once

// Fields of 1 to 128 bits at any bit position of an array of words.

#include "core/portable.h"

namespace tercet {

/// Of up to 64 bits.
TERCET_INLINE Word read_field(const Word* words, std::size_t position, int bits) {
  const int offset = static_cast<int>(position % 64);
  const Word spill = words[(position + bits - 1) / 64] << 1 << (63 - offset);
  return ((words[position / 64] >> offset) | spill) & (~Word{0} >> (64 - bits));
}

/// The field must hold zeros. On the host, no other thread may be writing the words that it touches.
TERCET_INLINE void write_field(Word* words, std::size_t position, int bits, Word value) {
  const int offset = static_cast<int>(position % 64);
  value &= ~Word{0} >> (64 - bits);
  const Word spill = value >> 1 >> (63 - offset);
#ifdef __CUDA_ARCH__
  auto* word = reinterpret_cast<unsigned long long*>(words) + position / 64;
  atomicOr(word, value << offset);
  if (offset + bits > 64) atomicOr(word + 1, spill);
#else
  words[position / 64] |= value << offset;
  words[(position + bits - 1) / 64] |= spill;
#endif
}

/// An element of a ring of at most 128 bits.
using Wide = __uint128_t;

/// low_bits() for a Word or a Wide, and at least one bit.
template <class Number>
TERCET_INLINE Number low_part_of(Number number, int bits) {
  return number & (~Number{0} >> (8 * static_cast<int>(sizeof(Number)) - bits));
}

/// read_field() and write_field() for a Word or a Wide.
template <class Number>
TERCET_INLINE Number read_number(const Word* words, std::size_t position, int bits) {
  if constexpr (sizeof(Number) > sizeof(Word)) {
    if (bits > 64)
      return Number{read_field(words, position + 64, bits - 64)} << 64 | read_field(words, position, 64);
  }
  return read_field(words, position, bits);
}

template <class Number>
TERCET_INLINE void write_number(Word* words, std::size_t position, int bits, Number value) {
  if constexpr (sizeof(Number) > sizeof(Word)) {
    if (bits > 64) write_field(words, position + 64, bits - 64, static_cast<Word>(value >> 64));
    bits = bits < 64 ? bits : 64;
  }
  write_field(words, position, bits, static_cast<Word>(value));
}

/// Wide numbers whose upper words lie `stride` after their lower ones.
struct WideWords {
  const Word* words = nullptr;
  std::size_t stride = 0;

  TERCET_INLINE Wide operator[](std::size_t i) const { return Wide{words[stride + i]} << 64 | words[i]; }
};

}  // namespace tercet
