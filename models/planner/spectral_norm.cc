#include "models/planner/spectral_norm.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <vector>

#include "core/cpu_gemm.h"

namespace tercet {
namespace {

/// Calls visit(i, j) for every entry of a matrix, in an order that suits both it and its transpose.
template <class Visit>
void in_stripes(std::size_t rows, std::size_t columns, const Visit& visit) {
  constexpr std::size_t kStripe = 16;
  for (std::size_t first = 0; first < rows; first += kStripe) {
    for (std::size_t j = 0; j < columns; ++j) {
      for (std::size_t i = first; i < std::min(rows, first + kStripe); ++i) visit(i, j);
    }
  }
}

/// Its pages are first touched by the threads that fill it.
using Floats = std::unique_ptr<float[]>;

Floats with_short_side_as_rows(ThreadPool& threads, std::span<const float> matrix, std::size_t columns,
                               double factor) {
  constexpr std::size_t kRowsAtOnce = 64;
  const std::size_t rows = matrix.size() / columns;
  Floats scaled = std::make_unique_for_overwrite<float[]>(matrix.size());
  const auto scale = [factor](float value) { return static_cast<float>(value * factor); };
  threads.for_each(rows, kRowsAtOnce, [&](std::size_t begin, std::size_t end) {
    const std::span<const float> part = matrix.subspan(begin * columns, (end - begin) * columns);
    if (rows <= columns) {
      std::ranges::transform(part, &scaled[begin * columns], scale);
    } else {
      in_stripes(end - begin, columns, [&](std::size_t i, std::size_t j) {
        scaled[j * rows + begin + i] = scale(part[i * columns + j]);
      });
    }
  });
  return scaled;
}

/// M·Mᵀ. It is symmetric, so each band of rows is multiplied only as far as the diagonal.
Floats gram_matrix(ThreadPool& threads, const Floats& matrix, MatrixShape shape) {
  using Gemm = CpuGemm<float, float>;
  constexpr std::size_t kBand = 96;
  const Floats packed = std::make_unique_for_overwrite<float[]>(Gemm::packed_elements(shape));
  Gemm::pack(threads, matrix.get(), shape, packed.get());
  Floats gram = std::make_unique_for_overwrite<float[]>(shape.rows * shape.rows);
  threads.for_each(shape.rows, kBand, [&](std::size_t begin, std::size_t end) {
    std::vector<float> band((end - begin) * end);
    Gemm::multiply(threads, &matrix[begin * shape.depth], end - begin, packed.get(), {1, end, shape.depth},
                   band.data());
    in_stripes(end - begin, end, [&](std::size_t i, std::size_t j) {
      gram[(begin + i) * shape.rows + j] = gram[j * shape.rows + begin + i] = band[i * end + j];
    });
  });
  return gram;
}

// σ(M)² = σ(M·Mᵀ), and the Frobenius norm bounds σ. Each squaring lets the largest value stand out more.
// Power iteration would be quicker, but approaches σ from below.
double bound(ThreadPool& threads, std::span<const float> matrix, std::size_t columns, int squarings) {
  const double squares = sum_of_squares(matrix);
  if (squarings == 0 || squares == 0) return std::sqrt(squares);

  // Scaled by a power of two to a norm of 1 to 2.
  const double factor = std::ldexp(1, -std::ilogb(std::sqrt(squares)));
  const std::size_t rows = matrix.size() / columns;
  const MatrixShape shape = {1, std::min(rows, columns), std::max(rows, columns)};
  const Floats gram = gram_matrix(threads, with_short_side_as_rows(threads, matrix, columns, factor), shape);

  // A float dot product of depth n errs by under n · 2^−23 times the product of its vectors' lengths.
  const double rounding = std::ldexp(static_cast<double>(shape.depth), -23) * squares * factor * factor;
  return std::sqrt(bound(threads, {gram.get(), shape.rows * shape.rows}, shape.rows, squarings - 1) +
                   rounding) /
         factor;
}

}  // namespace

double sum_of_squares(std::span<const float> values) {
  return std::transform_reduce(values.begin(), values.end(), 0.0, std::plus(),
                               [](double value) { return value * value; });
}

double spectral_norm_bound(ThreadPool& threads, std::span<const float> matrix, std::size_t columns) {
  return bound(threads, matrix, columns, 3);
}

}  // namespace tercet
