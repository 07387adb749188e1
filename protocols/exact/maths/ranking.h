#pragma once

#include "protocols/exact/scheme.h"

namespace tercet::exact {

/// The `count` largest keys of each run, largest first. A key is an unsigned number with a plane for each
/// bit. Which keys are compared depends only on the runs' lengths: for one it is a tournament, and for more a
/// bitonic network. A run with too few is filled with zeros.
Bits largest(Scheme& scheme, const Bits& keys, const Runs& runs, std::size_t count = 1);

struct Ranked {
  Bits scores;
  Bits places;
};

/// The best `count` of each row. A score carries its inverted place below it, so that the earlier wins a tie.
Ranked best_of(Scheme& scheme, const Bits& scores, std::size_t width, std::size_t count);

}  // namespace tercet::exact
