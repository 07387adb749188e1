#pragma once

// The privacy loss of one use of a mechanism. With P and Q the distributions of its output on two
// neighbouring inputs, the loss of an output is log(P / Q).

#include <functional>

#include "privacy/accounting/mechanism.h"

namespace tercet::privacy {

/// The chances, under P and under Q, that the loss exceeds some value.
struct Tails {
  Real p = 0;
  Real q = 0;
};

using Loss = std::function<Tails(Real value)>;

/// Which neighbour has the record. Only sampling makes the two differ.
enum class Direction { remove, add };

Loss loss_of(const Mechanism& mechanism, Direction direction);

/// A value that the loss exceeds with a chance of at most `chance` under P, and its negative likewise.
Real loss_limit(const Mechanism& mechanism, Real chance);

/// The least epsilon of one use at `delta`, in either direction.
Real epsilon_of_one_use(const Mechanism& mechanism, Real delta);

/// The same mechanism in its simplest form, or one that is less private by an amount too small to matter.
Mechanism simplified(Mechanism mechanism);

}  // namespace tercet::privacy
