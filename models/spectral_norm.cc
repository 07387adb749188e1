#include "models/spectral_norm.h"

#include <cmath>
#include <vector>

#include "core/cpu_gemm.h"

namespace tercet {
namespace {

// σ(M)² = σ(M·Mᵀ), and the Frobenius norm bounds σ. Each squaring lets the largest value stand out more.
// Power iteration would be quicker, but approaches σ from below.
double bound(ThreadPool& threads, std::span<const float> matrix, std::size_t columns, int squarings) {
  double squares = 0;
  for (const double value : matrix) squares += value * value;
  if (squarings == 0 || squares == 0) return std::sqrt(squares);

  // Scaled by a power of two to a norm of 1 to 2, and with the shorter side as rows.
  const int exponent = std::ilogb(std::sqrt(squares));
  const double factor = std::ldexp(1, -exponent);
  const std::size_t rows = matrix.size() / columns;
  const MatrixShape shape = {1, std::min(rows, columns), std::max(rows, columns)};
  std::vector<float> scaled(matrix.size());
  for (std::size_t i = 0; i < rows; ++i) {
    for (std::size_t j = 0; j < columns; ++j) {
      scaled[rows <= columns ? i * columns + j : j * rows + i] =
          static_cast<float>(matrix[i * columns + j] * factor);
    }
  }

  using Gemm = CpuGemm<float, float>;
  std::vector<float> packed(Gemm::packed_elements(shape));
  Gemm::pack(threads, scaled.data(), shape, packed.data());
  std::vector<float> gram(shape.rows * shape.rows);
  Gemm::multiply(threads, scaled.data(), shape.rows, packed.data(), shape, gram.data());

  // A float dot product of depth n errs by under n · 2^−23 times the product of its vectors' lengths.
  const double rounding = std::ldexp(static_cast<double>(shape.depth), -23) * squares * factor * factor;
  return std::sqrt(bound(threads, gram, shape.rows, squarings - 1) + rounding) / factor;
}

}  // namespace

double spectral_norm_bound(ThreadPool& threads, std::span<const float> matrix, std::size_t columns) {
  return bound(threads, matrix, columns, 3);
}

}  // namespace tercet
