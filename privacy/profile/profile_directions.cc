#include "privacy/profile/profile_directions.h"

// Less to compile. A profile spends its time in the model.
#define EIGEN_DONT_VECTORIZE
#include <Eigen/Eigenvalues>
#include <algorithm>

#include "core/error.h"

namespace tercet::privacy {

Directions principal_directions(std::span<const double> centred, std::size_t width, std::size_t count) {
  const auto size = static_cast<Eigen::Index>(width);
  // The solver reads the lower triangle.
  Eigen::MatrixXd scatter = Eigen::MatrixXd::Zero(size, size);
  for (std::size_t first = 0; first < centred.size(); first += width) {
    const double* row = &centred[first];
    for (Eigen::Index j = 0; j < size; ++j) {
      for (Eigen::Index i = j; i < size; ++i) scatter(i, j) += row[i] * row[j];
    }
  }
  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(scatter);
  ensure(solver.info() == Eigen::Success, "the principal directions did not converge");

  const std::size_t records = centred.size() / width;
  Directions directions;
  for (Eigen::Index column = size - 1; directions.variances.size() < count; --column) {
    const std::span<const double> vector(&solver.eigenvectors()(0, column), width);
    const auto [least, most] = std::ranges::minmax(vector);
    for (const double value : vector) directions.rows.push_back(most < -least ? -value : value);
    directions.variances.push_back(solver.eigenvalues()(column) / static_cast<double>(records));
  }
  return directions;
}

}  // namespace tercet::privacy
