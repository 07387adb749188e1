#pragma once

#include <span>

#include "privacy/accounting/loss.h"

namespace tercet::privacy {

/// An upper bound on epsilon at `delta` for all the uses together, from the distribution of their summed
/// loss. It counts every tail that it cuts and the rounding of its transforms, and is infinite where those
/// alone would exceed delta. Memory is bounded: a wide sum gets a coarser grid.
Real epsilon_of_summed_loss(std::span<const Mechanism> mechanisms, Direction direction, Real delta);

}  // namespace tercet::privacy
