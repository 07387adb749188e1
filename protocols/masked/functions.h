#pragma once

// Non-linear functions on shares. Costs are for one element unless they say otherwise. An evaluator
// receives only values under fresh pads, and the helper nothing.

#include <optional>

#include "protocols/cost.h"
#include "protocols/masked/session.h"
#include "protocols/operations.h"
#include "protocols/plan.h"

namespace tercet::masked {

/// The ring that activate() works in, which its input must reach after rounding.
int activation_ring(Activation activation, const Format& input);

/// The activation of any `x` that fits `input`, which has kActivationFraction bits. Beyond the rounding
/// of `x`, ReLU is exact; GELU and tanh err by under 0.002, and SiLU by under 0.001.
Masked activate(Session& session, const Terms& x, Activation activation, const Format& input);
Cost activate_cost(Activation activation, const Format& input);

/// Terms of the square of each element, with no round. Needs one spare bit in `x`, and a ring two bits wider.
Terms squares(Session& session, const Masked& x, int ring);
Cost squares_cost(int bits, int ring);

struct Exponential {
  int fraction = 0;  ///< Of the result.
  int ring = 0;      ///< Of the result, up to 40.
  int reach = 0;     ///< The result is 0 from about x = −reach down. From 15 to 30; 15 costs least.
};

/// 2^x for x below 1, with kActivationFraction bits. It errs by under 0.07% plus 4 units.
Terms exponential(Session& session, const Masked& x, const Exponential& settings);
Cost exponential_cost(int input_ring, const Exponential& settings);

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

/// Where a gate is shut the result is exactly 0, whatever x is.
struct Gate {
  Masked value;
  bool opens_if_negative = false;
};

/// invert() in two parts: its first round, and the rest.
Masked open_for(Session& session, const Terms& x, const Inverse& inverse);
Operand invert(Session& session, const Masked& opened, const Inverse& inverse, int ring,
               const std::optional<Gate>& gate);

Cost invert_cost(const Inverse& inverse, int ring, int gate_ring = 0);

}  // namespace tercet::masked
