#include "models/planner/spectral_norm.h"

#include <algorithm>
#include <cmath>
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

std::vector<float> with_short_side_as_rows(std::span<const float> matrix, std::size_t columns,
                                           double factor) {
  const std::size_t rows = matrix.size() / columns;
  std::vector<float> scaled(matrix.size());
  const auto scale = [factor](float value) { return static_cast<float>(value * factor); };
  if (rows <= columns) {
    std::transform(matrix.begin(), matrix.end(), scaled.begin(), scale);
  } else {
    in_stripes(rows, columns,
               [&](std::size_t i, std::size_t j) { scaled[j * rows + i] = scale(matrix[i * columns + j]); });
  }
  return scaled;
}

/// M·Mᵀ. It is symmetric, so each band of rows is multiplied only as far as the diagonal.
std::vector<float> gram_matrix(ThreadPool& threads, const std::vector<float>& matrix, MatrixShape shape) {
  using Gemm = CpuGemm<float, float>;
  constexpr std::size_t kBand = 96;
  std::vector<float> packed(Gemm::packed_elements(shape));
  Gemm::pack(threads, matrix.data(), shape, packed.data());
  std::vector<float> gram(shape.rows * shape.rows);
  threads.for_each(shape.rows, kBand, [&](std::size_t begin, std::size_t end) {
    std::vector<float> band((end - begin) * end);
    Gemm::multiply(threads, &matrix[begin * shape.depth], end - begin, packed.data(), {1, end, shape.depth},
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
  double squares = 0;
  for (const double value : matrix) squares += value * value;
  if (squarings == 0 || squares == 0) return std::sqrt(squares);

  // Scaled by a power of two to a norm of 1 to 2.
  const double factor = std::ldexp(1, -std::ilogb(std::sqrt(squares)));
  const std::size_t rows = matrix.size() / columns;
  const MatrixShape shape = {1, std::min(rows, columns), std::max(rows, columns)};
  const std::vector<float> gram =
      gram_matrix(threads, with_short_side_as_rows(matrix, columns, factor), shape);

  // A float dot product of depth n errs by under n · 2^−23 times the product of its vectors' lengths.
  const double rounding = std::ldexp(static_cast<double>(shape.depth), -23) * squares * factor * factor;
  return std::sqrt(bound(threads, gram, shape.rows, squarings - 1) + rounding) / factor;
}

}  // namespace

double spectral_norm_bound(ThreadPool& threads, std::span<const float> matrix, std::size_t columns) {
  return bound(threads, matrix, columns, 3);
}

}  // namespace tercet
