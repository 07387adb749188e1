#pragma once

// Principal components, kept apart because Eigen is slow to compile.

#include <cstddef>
#include <span>
#include <vector>

namespace tercet::privacy {

struct Directions {
  std::vector<double> rows;       ///< Orthonormal. The largest entry of each is positive.
  std::vector<double> variances;  ///< Along each, falling.
};

/// The `count` directions in which `centred`, which is [records, width], varies most.
Directions principal_directions(std::span<const double> centred, std::size_t width, std::size_t count);

}  // namespace tercet::privacy
