#pragma once

// The exact privacy curve of Gaussian noise (Balle and Wang 2018). `shift` is the sensitivity over sigma, and
// the squares of shifts add up under composition. Every result is rounded up.

#include "privacy/accounting/mechanism.h"

namespace tercet::privacy {

/// The chance that a standard normal exceeds `x`.
Real normal_tail(Real x);

Real gaussian_delta(Real shift, Real epsilon);
Real gaussian_epsilon(Real shift, Real delta);

/// The least sigma that gives (epsilon, delta) in one use. Throws bad_input for values out of range.
double calibrate_gaussian(double epsilon, double delta, double sensitivity);

}  // namespace tercet::privacy
