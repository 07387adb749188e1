#include "privacy/accounting/budget.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "privacy/accounting/bisection.h"
#include "privacy/accounting/gaussian.h"
#include "privacy/noise.h"

namespace tercet::privacy {
namespace {

/// The part of delta that is set aside for the sampler.
constexpr double kSamplerPart = 0x1p-10;
constexpr double kLeastReleaseDelta = 1e-18;

double gaussian_part(double delta) {
  return delta * (1 - kSamplerPart);
}

double most_samples(const Promise& promise) {
  return promise.delta * kSamplerPart / kSampleDistance /
         (1 + std::exp(std::min(promise.epsilon, kMostCoveredEpsilon)));
}

/// a + b, or the next double above where that is not exact.
double sum_up(double a, double b) {
  const double sum = a + b;
  return sum - std::max(a, b) < std::min(a, b) ? std::nextafter(sum, INFINITY) : sum;
}

double product_up(double a, double b) {
  const double product = a * b;
  return std::fma(a, b, -product) > 0 ? std::nextafter(product, INFINITY) : product;
}

/// A randomised response has a μ² below 8 times its epsilon, so a Gaussian charge cannot pass for one by
/// having no samples.
bool is_pure(const Charge& charge) {
  return charge.samples == 0 && charge.shift_squared <= 8.001 * charge.pure_epsilon;
}

}  // namespace

Charge Charge::operator+(const Charge& other) const {
  return {sum_up(shift_squared, other.shift_squared), sum_up(pure_epsilon, other.pure_epsilon),
          sum_up(samples, other.samples)};
}

Charge Charge::operator*(double count) const {
  return {product_up(shift_squared, count), product_up(pure_epsilon, count), product_up(samples, count)};
}

void check_promise(const Promise& promise) {
  check_between("epsilon", promise.epsilon, kLeastEpsilon, kMostEpsilon);
  check_between("delta", promise.delta, kLeastReleaseDelta, 0.5);
}

double most_shift_squared(const Promise& promise) {
  check_promise(promise);
  const Real sigma = calibrate_gaussian(promise.epsilon, gaussian_part(promise.delta), 1);
  return std::nextafter(static_cast<double>(1 / (sigma * sigma)), 0);
}

Charge pure_charge(double epsilon) {
  // The two curves touch where both kinds of error have the chance 1 / (1 + e^epsilon). Far out, a tail is
  // below exp(−x² / 2) / 2.
  const Real error = 1 / (1 + std::exp(Real{epsilon}));
  const Real far = std::sqrt(2 * Real{epsilon});
  const Real half = epsilon > 1000 ? far : bisect(far, 0, [&](Real x) { return normal_tail(x) <= error; });
  return {.shift_squared = round_up(4 * half * half * (1 + 0x1p-40L)), .pure_epsilon = epsilon};
}

bool within(const Charge& spent, const Promise& budget) {
  if (!(spent.shift_squared >= 0 && spent.pure_epsilon >= 0 && spent.samples >= 0)) return false;
  if (is_pure(spent) && spent.pure_epsilon <= budget.epsilon) return true;
  return spent.shift_squared <= most_shift_squared(budget) && spent.samples <= most_samples(budget);
}

double spent_epsilon(const Charge& spent, double delta) {
  if (spent.shift_squared == 0) return 0;
  const double epsilon =
      round_up(gaussian_epsilon(std::sqrt(Real{spent.shift_squared}), gaussian_part(delta)));
  return is_pure(spent) ? std::min(epsilon, spent.pure_epsilon) : epsilon;
}

double affordable_epsilon(const Charge& spent, const Promise& budget) {
  if (spent.shift_squared == 0) return budget.epsilon;
  const double left = most_shift_squared(budget) - spent.shift_squared;
  if (!(left > 0)) return 0;
  const Real epsilon = gaussian_epsilon(std::sqrt(Real{left}), gaussian_part(budget.delta)) * (1 - 1e-6);
  return epsilon < kLeastEpsilon ? 0 : static_cast<double>(epsilon);
}

}  // namespace tercet::privacy
