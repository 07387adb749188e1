#include "privacy/accounting/renyi.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <vector>

namespace tercet::privacy {
namespace {

/// What rounding can take from the logarithm of a moment near 1.
constexpr Real kRounding = 0x1p-54L;

Real log_sum(Real a, Real b) {
  return std::max(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

// Both give the logarithm of the mean of (1 − rate + rate · exp(shift · x − shift² / 2))^order over a
// standard normal x.

Real log_moment_by_binomials(Real shift, Real rate, int order) {
  Real sum = -HUGE_VALL;
  Real log_binomial = 0;
  for (int k = 0; k <= order; ++k) {
    sum = log_sum(sum, log_binomial + k * std::log(rate) + (order - k) * std::log1p(-rate) +
                           k * (k - 1) * shift * shift / 2);
    if (k < order) log_binomial += std::log(static_cast<Real>(order - k) / (k + 1));
  }
  return sum;
}

/// The integrand is analytic within π / shift of the real line, so the trapezoid rule errs by under 10^−28.
Real log_moment_by_integral(Real shift, Real rate, Real order) {
  constexpr Real kReach = 12;
  const Real step = 0.3L / std::max<Real>(1, shift);
  const auto points = static_cast<int>((2 * kReach + order * shift) / step);
  Real sum = 0;
  for (int point = 0; point <= points; ++point) {
    const Real x = point * step - kReach;
    sum += std::exp(order * std::log1p(rate * std::expm1(shift * (x - shift / 2))) - x * x / 2);
  }
  return std::log(sum * step / std::sqrt(2 * std::numbers::pi_v<Real>));
}

std::vector<Real> list_orders(Orders orders) {
  std::vector<Real> list;
  if (orders == Orders::usual) {
    for (int tenths = 11; tenths < 110; ++tenths) list.push_back(tenths / 10.0L);
    for (int order = 11; order < 64; ++order) list.push_back(order);
    list.insert(list.end(), {128, 256, 512, 1024});
  } else {
    for (int order = 2; order <= 64; ++order) list.push_back(order);
  }
  return list;
}

}  // namespace

Real renyi_divergence(const Mechanism& mechanism, Real order) {
  const Real shift = mechanism.shift();
  // A discrete Gaussian's is at most the continuous one's, and so is a Laplace's of the same shift.
  const Real gaussian = order * shift * shift / 2;
  Real log_moment = HUGE_VALL;
  if (mechanism.kind == Mechanism::Kind::laplace) {
    log_moment = log_sum(std::log(order) + (order - 1) * shift, std::log(order - 1) - order * shift) -
                 std::log(2 * order - 1);
  } else if (mechanism.rate < 1 && order == std::floor(order)) {
    log_moment = log_moment_by_binomials(shift, mechanism.rate, static_cast<int>(order));
  } else if (mechanism.rate < 1 && order * shift < 100) {  // Beyond, the moment would overflow.
    log_moment = log_moment_by_integral(shift, mechanism.rate, order);
  }
  return std::min(gaussian, (log_moment + kRounding * (order + log_moment)) / (order - 1));
}

Real renyi_epsilon(std::span<const Mechanism> mechanisms, Real delta, Orders orders) {
  Real best = HUGE_VALL;
  for (const Real order : list_orders(orders)) {
    Real divergence = 0;
    for (const Mechanism& mechanism : mechanisms)
      divergence += mechanism.count * renyi_divergence(mechanism, order);
    best = std::min(best, divergence + std::log1p(-1 / order) - std::log(order * delta) / (order - 1));
  }
  return std::max<Real>(best, 0);
}

}  // namespace tercet::privacy
