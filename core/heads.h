#pragma once

// Where pack_as() and multiply_as() find their matrices, on either device.

#include "core/device.h"
#include "core/portable.h"

namespace tercet {

/// A batch of matrices laid out as [batch / count, rows, count, columns].
struct Heads {
  std::size_t count = 1;
  std::size_t rows = 0;
  std::size_t columns = 0;

  [[nodiscard]] TERCET_INLINE std::size_t row_stride() const { return count * columns; }

  [[nodiscard]] TERCET_INLINE std::size_t at(std::size_t matrix, std::size_t row, std::size_t column) const {
    // No tensor has 2^31 elements, and a GPU divides 32 bits much faster than 64.
    const std::size_t group = static_cast<std::uint32_t>(matrix) / static_cast<std::uint32_t>(count);
    return (group * rows + row) * row_stride() + (matrix - group * count) * columns + column;
  }
};

/// The matrices that are to be packed.
struct PackSource {
  PackSource(MatrixShape shape, PackForm form)
      : heads(form.transposed ? Heads{form.heads, shape.depth, shape.rows}
                              : Heads{form.heads, shape.rows, shape.depth}),
        row_stride(form.transposed ? 1 : heads.row_stride()),
        depth_stride(form.transposed ? heads.row_stride() : 1),
        shorts(form.shorts) {}

  [[nodiscard]] TERCET_INLINE Word entry(const Word* matrices, std::size_t place) const {
    return shorts ? static_cast<Word>(static_cast<std::int16_t>(matrices[place / 4] >> (place % 4 * 16)))
                  : matrices[place];
  }

  [[nodiscard]] TERCET_INLINE std::size_t row_start(std::size_t matrix, std::size_t row) const {
    return heads.at(matrix, 0, 0) + row * row_stride;
  }

  Heads heads;
  std::size_t row_stride;
  std::size_t depth_stride;
  bool shorts;
};

}  // namespace tercet
