#pragma once

// Non-linear functions on shares. Costs are for one element unless they say otherwise. An evaluator
// receives only values under fresh pads, and the helper nothing.

#include "protocols/cost.h"
#include "protocols/masked/session.h"
#include "protocols/operations.h"
#include "protocols/plan.h"

namespace tercet::masked {

/// The ring that activate() works in, which its input must reach after rounding.
int activation_ring(Activation activation, const Format& input);

/// The activation of any `x` that fits `input`, which has kActivationFraction bits. Beyond the rounding
/// of `x`, ReLU is exact; GELU and tanh err by under 0.002, and SiLU by under 0.004.
Masked activate(Session& session, const Terms& x, Activation activation, const Format& input);
Cost activate_cost(Activation activation, const Format& input);

/// For each row of `width`, a whole number less than 1 from its largest value. Values need only differ
/// from one another by less than half the ring.
Masked row_max(Session& session, const Masked& x, std::size_t width);
Cost row_max_cost(std::size_t width, int integer_bits);  ///< For one row.

/// 2^(x − max) in `format`, where `max` is row_max() of `x`, which has kActivationFraction bits. It errs
/// by under 0.07% plus 4 units, and is 0 from about x − max = −15 down.
Operand exponential(Session& session, const Masked& x, const Masked& max, const Format& format, int ring);
Cost exponential_cost(int input_ring, const Format& format, int ring);

/// factor / y or factor / sqrt(y), for y = x + addend. Bounds are in units of x's last place.
struct Inverse {
  bool square_root = false;
  double factor = 1;
  int fraction = 0;  ///< Of x, and even for a square root.
  Word addend = 0;
  int least_log2 = 0;  ///< y is at least 2 to this power,
  int most_log2 = 0;   ///< and less than 2 to this, which may be up to 38 more.

  /// The ring that x must reach.
  [[nodiscard]] int input_ring() const { return most_log2 + 2; }
  [[nodiscard]] int result_fraction() const;
};

/// The relative error is under 0.05%.
Operand invert(Session& session, const Terms& x, const Inverse& inverse, int ring);
Cost invert_cost(const Inverse& inverse, int ring);

}  // namespace tercet::masked
