#pragma once

// Fields of 1 to 128 bits at any bit position of an array of words.

#include "sharing/numbers.h"

namespace tercet {

/// Which of an array's words hold a stream of bits: one in each `stride`, from `first` on. A vector reads
/// or writes neighbouring tracks at once.
struct Track {
  std::uint32_t first = 0;
  std::uint32_t stride = 1;

  /// In 32 bits, as kernels index.
  [[nodiscard]] TERCET_INLINE std::size_t word_of(std::size_t position) const {
    return static_cast<std::uint32_t>(position / 64) * stride + first;
  }
};

/// Of up to 64 bits.
template <class Words = Word>
TERCET_INLINE Words read_field(const Word* words, std::size_t position, int bits, Track track = {}) {
  const int offset = static_cast<int>(position % 64);
  const Words spill = load_at<Words>(words, track.word_of(position + bits - 1)) << 1 << (63 - offset);
  return ((load_at<Words>(words, track.word_of(position)) >> offset) | spill) & (~Word{0} >> (64 - bits));
}

/// The field must hold zeros. On the host, no other thread may be writing the words that it touches.
template <class Words = Word>
TERCET_INLINE void write_field(Word* words, std::size_t position, int bits,
                               const std::type_identity_t<Words>& value, Track track = {}) {
  const int offset = static_cast<int>(position % 64);
  const Words field = value & (~Word{0} >> (64 - bits));
  const Words spill = field >> 1 >> (63 - offset);
  const std::size_t first = track.word_of(position);
  const std::size_t last = track.word_of(position + bits - 1);
#ifdef __CUDA_ARCH__
  atomicOr(reinterpret_cast<unsigned long long*>(words) + first, field << offset);
  if (offset + bits > 64) atomicOr(reinterpret_cast<unsigned long long*>(words) + last, spill);
#else
  const Words lower = load_at<Words>(words, first) | field << offset;
  store_at(words, last, load_at<Words>(words, last) | spill);
  store_at(words, first, lower);
#endif
}

/// read_field() and write_field() for a Word or a Wide.
template <class Number>
TERCET_INLINE Number read_number(const Word* words, std::size_t position, int bits, Track track = {}) {
  using Words = WordsOf<Number>;
  if constexpr (kIsWide<Number>) {
    if (bits > 64) {
      return join_words(read_field<Words>(words, position + 64, bits - 64, track),
                        read_field<Words>(words, position, 64, track));
    }
  }
  return read_field<Words>(words, position, bits, track);
}

template <class Number>
TERCET_INLINE void write_number(Word* words, std::size_t position, int bits, const Number& value,
                                Track track = {}) {
  using Words = WordsOf<Number>;
  write_field<Words>(words, position, kIsWide<Number> && bits > 64 ? 64 : bits, low_word(value), track);
  if constexpr (kIsWide<Number>) {
    if (bits > 64) write_field<Words>(words, position + 64, bits - 64, high_word(value), track);
  }
}

}  // namespace tercet
