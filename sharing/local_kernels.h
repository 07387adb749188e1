#pragma once

// Kernels that a party runs on its own shares, with no message. Each computes one output a call.

#include "core/portable.h"

namespace tercet {

/// Reads a party's words as its additive terms: ((word + round_up) >> drop) · factor + constant.
struct TermReader {
  const Word* words = nullptr;
  Word factor = 1;
  int round_up = 0;
  int drop = 0;
  Word constant = 0;

  template <class Words>
  [[nodiscard]] TERCET_INLINE Words term_of(const Words& word) const {
    return ((word + round_up) >> drop) * factor + constant;
  }

  TERCET_INLINE Word operator[](std::size_t i) const { return term_of(words[i]); }
};

/// Maps an index of a large tensor to one of a smaller tensor that is repeated over it: each run of
/// `span` elements cycles through the next `period` elements of the smaller. The default is the identity.
struct Broadcast {
  std::uint32_t span = 0;
  std::uint32_t period = 0;

  TERCET_INLINE std::size_t operator()(std::size_t i) const {
    const auto index = static_cast<std::uint32_t>(i);
    return span == 0 ? i : index / span * period + index % period;
  }
};

/// out = a + b, with b broadcast.
struct Sum {
  TermReader a;
  TermReader b;
  Broadcast broadcast;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const { out[i] = a[i] + b[broadcast(i)]; }
};

/// out = a · b, with b broadcast.
struct Product {
  const Word* a;
  const Word* b;
  Broadcast broadcast;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const { out[i] = a[i] * b[broadcast(i)]; }
};

/// The dot product of each row of a with a row of b.
struct RowDot {
  const Word* a;
  const Word* b;
  std::size_t width;
  std::size_t b_stride;
  Word* out;

  TERCET_INLINE void operator()(std::size_t row) const {
    Word sum = 0;
    for (std::size_t j = 0; j < width; ++j) sum += a[row * width + j] * b[row * b_stride + j];
    out[row] = sum;
  }
};

/// One dimension of a Gather's output, and the distance in its input between neighbours along it.
struct Axis {
  std::uint32_t size = 1;
  std::uint32_t stride = 0;
};

/// Transposes, slices or repeats. The last axis varies fastest.
struct Gather {
  const Word* in;
  Axis axes[4];
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    auto rest = static_cast<std::uint32_t>(i);
    std::size_t from = 0;
    for (int axis = 3; axis > 0; --axis) {
      from += std::size_t{rest % axes[axis].size} * axes[axis].stride;
      rest /= axes[axis].size;
    }
    out[i] = in[from + std::size_t{rest} * axes[0].stride];
  }
};

/// The rows of `in` that `rows` lists.
struct TakeRows {
  const Word* in;
  const Word* rows;
  std::uint32_t width;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const auto index = static_cast<std::uint32_t>(i);
    out[i] = in[rows[index / width] * width + index % width];
  }
};

/// Turns each token's share of a one-hot at −λ into its share of a one-hot at the id m − λ, as a row of
/// a matrix. Ids from `rows` up wrap round to valid ones.
struct SelectRows {
  const Word* one_hots;
  const Word* masked_ids;
  std::uint32_t rows;
  int id_bits;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::uint32_t token = static_cast<std::uint32_t>(i) / rows;
    const Word* one_hot = one_hots + token * divide_up(Word{1} << id_bits, 64);
    Word selected = 0;
    for (Word id = static_cast<std::uint32_t>(i) % rows; id <= ones(id_bits); id += rows) {
      const Word place = low_bits(id - masked_ids[token], id_bits);
      selected += bit_at(one_hot[place / 64], static_cast<int>(place % 64));
    }
    out[i] = selected;
  }
};

}  // namespace tercet
