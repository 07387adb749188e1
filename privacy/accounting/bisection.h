#pragma once

#include "privacy/accounting/mechanism.h"

namespace tercet::privacy {

/// Narrows the gap between a point that `passes` and one that does not, and returns the end that passes. A
/// test that compares NaN fails, so it can only make the answer more cautious.
template <class Test>
Real bisect(Real passing, Real failing, const Test& passes) {
  for (int step = 0; step < 256; ++step) {
    const Real middle = (passing + failing) / 2;
    if (middle == passing || middle == failing) break;
    (passes(middle) ? passing : failing) = middle;
  }
  return passing;
}

}  // namespace tercet::privacy
