#include "privacy/accounting/loss.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "privacy/accounting/bisection.h"
#include "privacy/accounting/gaussian.h"

namespace tercet::privacy {
namespace {

using Kind = Mechanism::Kind;

/// The loss that sampling shrinks to `value`, or minus infinity where every loss gives more.
Real before_sampling(Real value, Real rate) {
  if (rate == 1) return value;
  // In this form no exponential can overflow.
  if (value > 1) return value - std::log(rate) + std::log1p((rate - 1) * std::exp(-value));
  const Real excess = std::expm1(value) / rate;
  return excess > -1 ? std::log1p(excess) : -HUGE_VALL;
}

/// The record moves the mean of a standard normal by `shift`, with a chance of `rate`.
Loss sampled_gaussian_loss(Real shift, Real rate, Direction direction) {
  return [=](Real value) -> Tails {
    const Real sign = direction == Direction::remove ? 1 : -1;
    const Real unsampled = before_sampling(sign * value, rate);
    if (std::isinf(unsampled)) return sign > 0 ? Tails{1, 1} : Tails{0, 0};
    const Real threshold = unsampled / shift + shift / 2;
    const Real without = normal_tail(sign * threshold);
    const Real with = (1 - rate) * without + rate * normal_tail(sign * (threshold - shift));
    return sign > 0 ? Tails{with, without} : Tails{without, with};
  };
}

Loss laplace_loss(Real shift) {
  return [=](Real value) -> Tails {
    if (value >= shift) return {0, 0};
    if (value < -shift) return {1, 1};
    return {1 - std::exp((value - shift) / 2) / 2, std::exp(-(value + shift) / 2) / 2};
  };
}

Loss discrete_gaussian_loss(Real sigma, Real sensitivity) {
  // Beyond 20 sigma lies less than 10^−86.
  std::vector<Real> from(static_cast<std::size_t>(20 * sigma) + 3);
  for (std::size_t x = from.size() - 1; x-- > 0;)
    from[x] = from[x + 1] + std::exp(-std::pow(x / sigma, 2) / 2);
  const Real total = from[0] + from[1];
  return [=, from = std::move(from)](Real value) -> Tails {
    const auto upper = [&](Real x) {
      return from[static_cast<std::size_t>(std::min<Real>(x, from.size() - 1))] / total;
    };
    const auto at_least = [&](Real x) { return x > 0 ? upper(x) : 1 - upper(1 - x); };
    const Real first = std::floor(value * sigma * sigma / sensitivity + sensitivity / 2) + 1;
    return {at_least(first - sensitivity), at_least(first)};
  };
}

}  // namespace

Loss loss_of(const Mechanism& mechanism, Direction direction) {
  if (mechanism.kind == Kind::laplace) return laplace_loss(mechanism.shift());
  if (mechanism.kind == Kind::discrete_gaussian)
    return discrete_gaussian_loss(mechanism.scale, mechanism.sensitivity);
  return sampled_gaussian_loss(mechanism.shift(), mechanism.rate, direction);
}

Real loss_limit(const Mechanism& mechanism, Real chance) {
  const Real shift = mechanism.shift();
  // Neither sampling nor being discrete makes a Gaussian's tails heavier than this bound allows.
  return mechanism.kind == Kind::laplace ? shift : shift * (shift / 2 + std::sqrt(-2 * std::log(chance)));
}

Real epsilon_of_one_use(const Mechanism& mechanism, Real delta) {
  if (mechanism.kind == Kind::gaussian) return gaussian_epsilon(mechanism.shift(), delta);
  Real epsilon = 0;
  for (const Direction direction : {Direction::remove, Direction::add}) {
    const auto passes = [delta, loss = loss_of(mechanism, direction)](Real value) {
      constexpr Real kRounding = 1e-14L;
      const auto [p, q] = loss(value);
      return p * (1 + kRounding) - (std::isnormal(q) ? std::exp(value + std::log(q)) : 0) * (1 - kRounding) <=
             delta;
    };
    if (!passes(epsilon)) epsilon = bisect(loss_limit(mechanism, delta), epsilon, passes);
  }
  return epsilon;
}

Mechanism simplified(Mechanism mechanism) {
  if (mechanism.kind == Kind::poisson_gaussian && mechanism.rate == 1) mechanism.kind = Kind::gaussian;
  // A wide discrete Gaussian is a continuous one of variance σ² − 4, rounded by a discrete one of variance 4,
  // to within a factor of 1 ± 10^−33 (Peikert 2010). Rounding reveals nothing more.
  if (mechanism.kind == Kind::discrete_gaussian && mechanism.scale > 4096) {
    mechanism.kind = Kind::gaussian;
    mechanism.scale = -round_up(-std::sqrt(std::pow(Real{mechanism.scale}, 2) - 4) * (1 - 0x1p-60L));
  }
  return mechanism;
}

}  // namespace tercet::privacy
