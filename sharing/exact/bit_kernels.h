#pragma once

// Local steps on shared bits. A plane holds one bit of every element, 64 to a word.

#include "sharing/exact/number_kernels.h"

namespace tercet::exact {

/// Makes planes of the low `width` bits of words. Each call does one part of 64 elements. With several
/// `summands`, a part goes to the planes of its own summand, and the others' are zero in that part.
struct IntoPlanes {
  Source in;
  std::size_t count;
  std::size_t words;
  int width;
  int summands;
  Both<int> summand_of;
  Target out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const int part = i < words ? 0 : 1;
    const std::size_t word = i - part * words;
    Word rows[64];
    for (std::size_t row = 0; row < 64; ++row)
      rows[row] = 64 * word + row < count ? in[part][64 * word + row] : 0;

    // Transposes by swapping the off-diagonal quarters of ever smaller squares.
    Word mask = ones(32);
    for (int half = 32; half > 0; half /= 2, mask ^= mask << half) {
      for (int square = 0; square < 64; square += 2 * half) {
        for (int row = square; row < square + half; ++row) {
          const Word difference = ((rows[row] >> half) ^ rows[row + half]) & mask;
          rows[row] ^= difference << half;
          rows[row + half] ^= difference;
        }
      }
    }
    for (int summand = 0; summand < summands; ++summand) {
      for (int bit = 0; bit < width; ++bit)
        out[part][(summand * width + bit) * words + word] = summand == summand_of[part] ? rows[bit] : 0;
    }
  }
};

/// In each plane, element i is element sources[i] of `in`, or zero where that is kNowhere.
struct TakeBits {
  Source in;
  std::size_t in_words;
  const Word* sources;
  std::size_t count;
  std::size_t words;
  Target out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::size_t plane = i / words;
    const std::size_t first = 64 * (i - plane * words);
    for (int part = 0; part < out.count(); ++part) {
      const Word* from = in[part] + plane * in_words;
      Word word = 0;
      for (std::size_t lane = 0; lane < 64 && first + lane < count; ++lane) {
        const Word source = sources[first + lane];
        if (source != kNowhere) word |= bit_at(from[source / 64], static_cast<int>(source % 64)) << lane;
      }
      out[part][i] = word;
    }
  }
};

/// A circuit's wires, each a plane, and its forms, each the XOR of some wires.
struct FormReader {
  Source wires;
  std::size_t words;
  const Word* starts;
  const Word* members;

  template <int Block>
  TERCET_INLINE void read(std::size_t form, int part, std::size_t word, Word (&sum)[Block]) const {
    for (int j = 0; j < Block; ++j) sum[j] = 0;
    for (std::size_t member = starts[form]; member < starts[form + 1]; ++member) {
      const Word* wire = wires[part] + members[member] * words + word;
      for (int j = 0; j < Block; ++j) sum[j] ^= wire[j];
    }
  }
};

/// A call of these two kernels does `block` words of one plane: 1 on a GPU, or kWordBlock on a CPU.
inline constexpr int kWordBlock = 8;

template <class Kernel>
TERCET_INLINE void run_block(const Kernel& kernel, std::size_t i, std::size_t words, std::size_t block) {
  const std::size_t blocks = divide_up(words, block);
  const std::size_t plane = i / blocks;
  const std::size_t first = (i - plane * blocks) * block;
  if (block == kWordBlock && first + block <= words) return kernel.template run<kWordBlock>(plane, first);
  for (std::size_t word = first; word < first + block && word < words; ++word)
    kernel.template run<1>(plane, word);
}

/// The planes of the forms from `first` on.
struct ReadForms {
  FormReader forms;
  std::size_t first;
  std::size_t block;
  Target out;

  template <int Block>
  TERCET_INLINE void run(std::size_t plane, std::size_t word) const {
    for (int part = 0; part < out.count(); ++part) {
      Word sum[Block];
      forms.read(first + plane, part, word, sum);
      for (int j = 0; j < Block; ++j) out[part][plane * forms.words + word + j] = sum[j];
    }
  }

  TERCET_INLINE void operator()(std::size_t i) const { run_block(*this, i, forms.words, block); }
};

/// A party's own term of each gate of one level, under a share of zero. A gate is the XOR of some terms, and
/// term t is the AND of forms 2t and 2t + 1. In cleartext there is one part, and no pad.
struct GateTerms {
  FormReader forms;
  const Word* term_starts;
  const Word* previous_pad;
  const Word* next_pad;
  std::size_t block;
  Word* out;

  template <int Block>
  TERCET_INLINE void run(std::size_t gate, std::size_t word) const {
    const bool shared = forms.wires.count() == 2;
    const std::size_t at = gate * forms.words + word;
    Word sum[Block];
    for (int j = 0; j < Block; ++j) sum[j] = shared ? previous_pad[at + j] ^ next_pad[at + j] : 0;
    for (std::size_t term = term_starts[gate]; term < term_starts[gate + 1]; ++term) {
      Word x[Block];
      Word y[Block];
      forms.read(2 * term, 0, word, x);
      forms.read(2 * term + 1, 0, word, y);
      for (int j = 0; j < Block; ++j) sum[j] ^= x[j] & y[j];
      if (!shared) continue;
      Word next_x[Block];
      Word next_y[Block];
      forms.read(2 * term, 1, word, next_x);
      forms.read(2 * term + 1, 1, word, next_y);
      for (int j = 0; j < Block; ++j) sum[j] ^= (x[j] & next_y[j]) ^ (next_x[j] & y[j]);
    }
    for (int j = 0; j < Block; ++j) out[at + j] = sum[j];
  }

  TERCET_INLINE void operator()(std::size_t i) const { run_block(*this, i, forms.words, block); }
};

/// Reads planes one bit at a time, plane after plane.
struct PlaneReader {
  Source planes;
  std::uint32_t count;
  std::size_t words;

  [[nodiscard]] TERCET_INLINE std::uint32_t plane_of(std::size_t i) const {
    return static_cast<std::uint32_t>(i) / count;
  }

  TERCET_INLINE Word operator()(int part, std::size_t plane, std::size_t element) const {
    return bit_at(planes[part][plane * words + element / 64], static_cast<int>(element % 64));
  }
};

/// For each part, the sum of its bits times that part's weights.
struct WeighBits {
  Algebra algebra;
  PlaneReader bits;
  std::size_t planes;
  Source weights;
  Target out;

  TERCET_INLINE void operator()(std::size_t i) const {
    for (int part = 0; part < out.count(); ++part) {
      Word sum = 0;
      for (std::size_t plane = 0; plane < planes; ++plane)
        sum = algebra.add(sum, weights[part][plane] & -bits(part, plane, i));
      out[part][i] = sum;
    }
  }
};

/// The product of a party's two components of each bit, less a pad.
struct HideBitProducts {
  Algebra algebra;
  PlaneReader bits;
  const Word* pad;
  Word mask;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::size_t plane = bits.plane_of(i);
    const std::size_t element = i - plane * bits.count;
    out[i] = algebra.subtract(bits(0, plane, element) & bits(1, plane, element), pad[i]) & mask;
  }
};

/// A bit has components b0, b1 and b2, counted from those of the party that multiplied b0 by b1. `place` is
/// this party's first: 0 at that party, 1 at the next and 2 at the one before. `products` shares b0 · b1,
/// whose third component is zero.
///
/// With x = weight · (b0 XOR b1) and y = 1 − 2 · b2, the bit times its weight is x · y + weight · b2. Where
/// `first` and `second` are wanted, they are b0 and b1.
struct BitFactors {
  Algebra algebra;
  PlaneReader bits;
  int place;
  Source products;
  const Word* weights;
  Target x;
  Target y;
  Target first;
  Target second;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::size_t plane = bits.plane_of(i);
    for (int part = 0; part < 2; ++part) {
      const int component = place + part == 3 ? 0 : place + part;
      const Word bit = bits(part, plane, i - plane * bits.count);
      if (component == 2) {
        x[part][i] = 0;
        y[part][i] = algebra.subtract(1, 2 * bit);
      } else {
        const Word twice = algebra.add(products[part][i], products[part][i]);
        x[part][i] = algebra.multiply(weights[plane], algebra.subtract(bit, twice));
        y[part][i] = 0;
      }
      if (first[0] == nullptr) continue;
      first[part][i] = component == 0 ? bit : 0;
      second[part][i] = component == 1 ? bit : 0;
    }
  }
};

}  // namespace tercet::exact
