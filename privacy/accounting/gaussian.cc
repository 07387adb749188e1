#include "privacy/accounting/gaussian.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "privacy/accounting/bisection.h"

namespace tercet::privacy {

Real normal_tail(Real x) {
  return std::erfc(x / std::numbers::sqrt2_v<Real>) / 2;
}

Real gaussian_delta(Real shift, Real epsilon) {
  constexpr Real kFar = 100;
  const Real near = epsilon / shift - shift / 2;
  const Real far = near + shift;
  // Far out, the tail would underflow as its factor overflows. A lower bound on Mills's ratio serves there.
  const Real density = std::exp(-near * near / 2) / std::sqrt(2 * std::numbers::pi_v<Real>);
  const Real subtracted = far < kFar ? std::exp(epsilon) * normal_tail(far) : density * far / (far * far + 1);
  // The two terms nearly cancel when the shift is tiny, so each is moved by the most that rounding can have
  // done.
  const Real rounding = 0x1p-60L * (4 + far * std::min(far, kFar));
  return normal_tail(near) * (1 + rounding) - subtracted * (1 - rounding);
}

Real gaussian_epsilon(Real shift, Real delta) {
  const auto passes = [&](Real epsilon) { return gaussian_delta(shift, epsilon) <= delta; };
  // The first end is the bound that the loss exceeds with a chance of at most delta.
  return passes(0) ? 0 : bisect(shift * (shift / 2 + std::sqrt(-2 * std::log(delta))), 0, passes);
}

double calibrate_gaussian(double epsilon, double delta, double sensitivity) {
  check_between("epsilon", epsilon, 1e-12, 1e6);
  check_delta(delta);
  check_between("the sensitivity", sensitivity, 1e-80, 1e80);
  const Real shift = bisect(0, 1e4, [&](Real each) { return gaussian_delta(each, epsilon) <= delta; });
  return round_up(sensitivity / shift);
}

}  // namespace tercet::privacy
