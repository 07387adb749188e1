#pragma once

#include <cstdint>
#include <vector>

#include "privacy/accounting/loss.h"

namespace tercet::privacy {

/// A distribution of the privacy loss under P, on multiples of `step`.
struct LossGrid {
  Real step = 0;
  std::int64_t first = 0;  ///< masses[i] is at (first + i) · step.
  std::vector<Real> masses;
  Real beyond = 0;  ///< What must be added to every delta.

  /// The least epsilon at `delta`, or infinity if there is none.
  [[nodiscard]] Real epsilon(Real delta) const;

  /// The logarithm of the mean of exp(factor · loss). Infinity where that is too large to work out.
  [[nodiscard]] Real log_moment(Real factor) const;
};

/// The values outside which a loss lies with a chance of at most `chance` on each side.
struct LossRange {
  Real low = 0;
  Real high = 0;
};
LossRange range_of(const Loss& loss, Real limit, Real chance);

/// Moves each interval's mass to its two ends in the way that keeps its mass under both P and Q. The result
/// has the true delta at each point of the grid and a larger one between, alone or composed (Doroshenko et
/// al. 2022). What lies below the range is moved up to it, and what lies above counts as a total loss of
/// privacy.
LossGrid put_on_grid(const Loss& loss, const LossRange& range, Real step);

}  // namespace tercet::privacy
