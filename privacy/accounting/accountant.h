#pragma once

#include <cstddef>
#include <span>

#include "privacy/accounting/mechanism.h"

namespace tercet::privacy {

inline constexpr std::size_t kMostMechanisms = 1000;

/// Upper bounds on the epsilon of many uses together, whose parameters were all fixed beforehand.
struct Composition {
  double pld = 0;  ///< The tightest: from the distribution of the privacy loss, or one of the others where
                   ///< that is less.
  double rdp = 0;
  double rdp_whole = 0;  ///< From whole orders alone.
  double basic = 0;      ///< The sum over the uses. Those that need a delta take equal parts of it.
};

/// Throws bad_input, naming the mechanism, for a value that is out of range.
Composition compose(std::span<const Mechanism> mechanisms, double delta);

}  // namespace tercet::privacy
