#pragma once

// What the devices' products over the Mersenne field share.

#include "core/device.h"
#include "core/mersenne.h"

namespace tercet {

/// A sum of products of elements, which is reduced only now and then.
class FieldSum {
 public:
  /// So many products may be added from one fold() to the next.
  static constexpr std::size_t kTerms = 64;

  TERCET_INLINE void add(Word a, Word b) { sum_ += __uint128_t{a} * b; }

  /// As 2^64 is 8, this leaves less than 2^68, and kTerms products are less than 2^128 − 2^68.
  TERCET_INLINE void fold() { sum_ = (sum_ >> 64 << 3) + static_cast<Word>(sum_); }

  [[nodiscard]] TERCET_INLINE Word element() const {
    return mersenne::reduce(static_cast<Word>(sum_), static_cast<Word>(sum_ >> 64));
  }

 private:
  __uint128_t sum_ = 0;
};

/// The operands of Device::multiply_field(), named by which has more rows and not by which is the left.
struct FieldProduct {
  struct Side {
    const Word* words;
    std::size_t rows;
    std::size_t step;  ///< From the result of one row to that of the next.
  };

  FieldProduct(const Word* left, std::size_t rows, const Word* right, MatrixShape shape, Word* result)
      : batch(shape.batch),
        depth(shape.depth),
        small{left, rows, shape.rows},
        large{right, shape.rows, 1},
        result(result) {
    if (small.rows > large.rows) std::swap(small, large);
  }

  [[nodiscard]] TERCET_INLINE std::size_t results() const { return batch * small.rows * large.rows; }

  [[nodiscard]] TERCET_INLINE const Word* row(const Side& side, std::size_t matrix, std::size_t index) const {
    return side.words + (matrix * side.rows + index) * depth;
  }

  [[nodiscard]] TERCET_INLINE Word& at(std::size_t matrix, std::size_t small_row,
                                       std::size_t large_row) const {
    return result[matrix * small.rows * large.rows + small_row * small.step + large_row * large.step];
  }

  std::size_t batch;
  std::size_t depth;
  Side small;
  Side large;
  Word* result;
};

}  // namespace tercet
