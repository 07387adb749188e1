#pragma once

#include <span>

#include "privacy/profile/profile.h"

namespace tercet::privacy {

/// A profile keeps no more principal directions than this.
inline constexpr std::size_t kMostDirections = 128;

struct FitOptions {
  std::size_t heads = 1;  ///< For count_blocks().
  double quantile = 0.9;  ///< The part of the results that each clip leaves whole.
  double held = 0.5;      ///< The part of the variance that the default rank and mask keep.
};

/// The least of `values` that is no smaller than this part of them.
double quantile_of(std::vector<double> values, double part);

/// `results` is [records, width], of public text. Throws bad_input if they do not vary.
VectorProfile fit_profile(std::span<const double> results, std::size_t width, const FitOptions& options);

}  // namespace tercet::privacy
