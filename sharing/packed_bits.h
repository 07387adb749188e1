#pragma once

// Fields of 1 to 64 bits at any bit position of an array of words.

#include "core/portable.h"

namespace tercet {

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

}  // namespace tercet
