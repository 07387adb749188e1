#pragma once

// Non-linear functions. Each reads a public table with a circuit, so it is one exact function of its input.

#include "protocols/exact/maths/rounding.h"
#include "protocols/operations.h"

namespace tercet::exact {

/// `x` is first rounded to `input`, which has kActivationFraction bits, as the result has. It errs by under
/// 0.0007, or for SiLU 0.0012.
Number activate(Scheme& scheme, const Fixed& x, Activation activation, const Format& input, int ring);

/// The fraction bits of an exponent.
inline constexpr int kExponentFraction = 10;

/// 2^(whole + part − most) with `fraction` bits, to within 0.007% and half a unit. `part` has
/// kExponentFraction planes. The other two are unsigned and of one width, and `most` is not the smaller.
Number powers_of_two(Scheme& scheme, const Bits& part, const Bits& whole, const Bits& most, int fraction,
                     int ring);

/// numerator / x, or numerator / sqrt(x), for whole numbers from 2^least_log2 to below 2^width.
struct Inverse {
  bool square_root = false;
  double numerator = 1;
  int least_log2 = 0;
  int width = 0;

  /// Of the result. Its value does not depend on the two limits.
  [[nodiscard]] int fraction() const;
};

/// To within 0.02%.
Number invert(Scheme& scheme, const Number& x, const Inverse& inverse, int ring);

/// One plane, which is set where `x`, of `bits` bits, is not negative.
Bits not_negative(Scheme& scheme, const Number& x, int bits);

/// `x` where the one plane of `condition` is set, and 0 elsewhere. A bit serves a whole row of `x`.
Number select(Scheme& scheme, const Bits& condition, const Number& x, int ring);

/// Each number `times` over.
Number repeat_each(Scheme& scheme, const Number& x, std::size_t times);

}  // namespace tercet::exact
