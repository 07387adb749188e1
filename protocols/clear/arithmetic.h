#pragma once

// The numbers of the reference engines: floats, or integers in the formats of a plan.

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "core/error.h"
#include "core/fixed_point.h"
#include "core/thread_pool.h"
#include "protocols/plan.h"

namespace tercet {

template <class Number>
inline constexpr bool kFixed = std::is_integral_v<Number>;

/// Numbers times 2^fraction. Floats have a fraction of 0.
template <class Number>
struct ClearTensor {
  std::vector<Number> numbers;
  int fraction = 0;

  [[nodiscard]] double real(std::size_t i) const {
    if constexpr (kFixed<Number>) return from_fixed(numbers[i], fraction);
    return numbers[i];
  }

  void set(std::size_t i, double value) {
    numbers[i] = kFixed<Number> ? static_cast<Number>(to_fixed(value, fraction)) : static_cast<Number>(value);
  }

  /// A `rows` by `columns` matrix whose entry (i, j) is at first + i·row_stride + j·column_stride here.
  [[nodiscard]] ClearTensor part(std::size_t first, std::size_t rows, std::size_t row_stride,
                                 std::size_t columns, std::size_t column_stride = 1) const {
    ClearTensor out = {std::vector<Number>(rows * columns), fraction};
    for (std::size_t i = 0; i < rows; ++i) {
      for (std::size_t j = 0; j < columns; ++j) {
        out.numbers[i * columns + j] = numbers[first + i * row_stride + j * column_stride];
      }
    }
    return out;
  }

  /// Adds `other`, which has the same fraction, repeating it as often as needed.
  void add(const ClearTensor& other) {
    ensure(other.fraction == fraction, "tensors of different fractions were added");
    for (std::size_t first = 0; first < numbers.size(); first += other.numbers.size()) {
      for (std::size_t j = 0; j < other.numbers.size(); ++j) numbers[first + j] += other.numbers[j];
    }
  }

  /// Puts `other` behind what is here, which has the same fraction if it is anything.
  void append(const ClearTensor& other) {
    numbers.insert(numbers.end(), other.numbers.begin(), other.numbers.end());
    fraction = other.fraction;
  }
};

/// The right side of a product, laid out for it.
template <class Number>
struct ClearMatrix {
  std::shared_ptr<Number> packed;  ///< It starts a cache line.
  int fraction = 0;
  std::size_t rows = 0;
  std::size_t depth = 0;
  int kept_bits = 8 * sizeof(Number);
  std::vector<Number> column_factors;  ///< Empty, or what its columns are yet to be multiplied by.
};

/// Rows of `width` numbers within a tensor.
struct ClearRows {
  std::size_t first = 0;
  std::size_t count = 0;
  std::size_t stride = 0;
  std::size_t width = 0;
};

template <class Number>
struct ClearArithmetic {
  using Tensor = ClearTensor<Number>;

  const NumberPlan& plan;
  ThreadPool& threads;

  /// With the fraction of tensor `name`.
  [[nodiscard]] Tensor zeros(std::size_t size, const std::string& name) const;

  /// Rounds `x` to the format of tensor `name`. Throws `internal` if it does not fit.
  [[nodiscard]] Tensor in_format(Tensor x, const std::string& name) const;

  /// Floats that are all bfloat16 take two bytes each.
  [[nodiscard]] ClearMatrix<Number> pack(std::span<const Number> matrix, int fraction,
                                         std::size_t depth) const;

  /// left · rightᵀ.
  [[nodiscard]] Tensor multiply(const Tensor& left, const ClearMatrix<Number>& right) const;

  /// left · rowsᵀ, and left · rows.
  [[nodiscard]] Tensor dot_with_rows(const Tensor& left, const Tensor& right, const ClearRows& rows) const;
  [[nodiscard]] Tensor sum_of_rows(const Tensor& left, const Tensor& right, const ClearRows& rows) const;
};

}  // namespace tercet
