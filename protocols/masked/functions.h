#pragma once

// Non-linear functions on shares. Costs are for one element. An evaluator receives only values under fresh
// pads, and the helper nothing.

#include "protocols/cost.h"
#include "protocols/masked/session.h"
#include "protocols/operations.h"
#include "protocols/plan.h"

namespace tercet::masked {

/// The ring that activate() works in, which its input must reach after rounding.
int activation_ring(Activation activation, const Format& input);

/// The activation of any `x` that fits `input`, which has kActivationFraction bits. Beyond the rounding
/// of `x`, ReLU is exact; GELU and tanh err by under 0.002, and SiLU by under 0.001.
Terms activate(Session& session, const Terms& x, Activation activation, const Format& input);
Cost activate_cost(Activation activation, const Format& input);

struct Exponential {
  int fraction = 0;  ///< Of the result.
  int ring = 0;      ///< Of the result. It may exceed the fraction by up to 36 − reach.
  int reach = 0;     ///< The result is 0 from about x = −reach down. Up to 31; up to 15 costs least.
};

/// 2^x, for an x with kActivationFraction bits that is not positive, or is a value less its row_max(). It
/// errs by under 0.03% plus 3 units.
Terms exponential(Session& session, const Masked& x, const Exponential& settings);
Cost exponential_cost(int input_ring, const Exponential& settings);

}  // namespace tercet::masked
