#include "privacy/accounting/loss_sum.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <complex>
#include <kissfft.hh>
#include <vector>

#include "privacy/accounting/loss_grid.h"

namespace tercet::privacy {
namespace {

using Complex = std::complex<Real>;

constexpr Real kFinestStep = 1e-4L;
constexpr Real kCoarsestStep = 1;
constexpr std::size_t kMostPoints = std::size_t{1} << 19;

/// The part of delta that each kind of tail may take.
constexpr Real kTailShare = 1e-6L;

/// One mechanism's loss, before it is put on a grid. Grids are large, so only one is kept at a time.
struct Summand {
  Mechanism mechanism;
  Direction direction;
  LossRange range;

  [[nodiscard]] LossGrid grid(Real step) const {
    return put_on_grid(loss_of(mechanism, direction), range, step);
  }
};

/// By Chernoff's bound, for the sum as it is on a grid of `step`.
LossRange range_of_sum(std::span<const Summand> summands, Real step, Real chance) {
  std::vector<Real> factors;
  for (int half_octaves = -24; half_octaves <= 24; ++half_octaves)
    factors.push_back(std::exp2(half_octaves / 2.0L));
  std::vector<Real> rising(factors.size(), -std::log(chance));
  std::vector<Real> falling = rising;
  for (const Summand& summand : summands) {
    const LossGrid grid = summand.grid(step);
    for (std::size_t i = 0; i < factors.size(); ++i) {
      rising[i] += summand.mechanism.count * grid.log_moment(factors[i]);
      falling[i] += summand.mechanism.count * grid.log_moment(-factors[i]);
    }
  }
  LossRange range = {-HUGE_VALL, HUGE_VALL};
  for (std::size_t i = 0; i < factors.size(); ++i) {
    range = {std::max(range.low, -falling[i] / factors[i]), std::min(range.high, rising[i] / factors[i])};
  }
  return range;
}

/// A Fourier coefficient, and the most that rounding can have moved it.
struct Coefficient {
  Complex value = 1;
  Real error = 0;

  /// Multiplies by the `count`-th power of a coefficient that is at most `rounding` from the true one.
  void multiply(Complex factor, std::uint64_t count, Real rounding) {
    const Real size = std::sqrt(std::norm(factor));
    Complex power = 1;
    Real most_power = 1;  // Of one factor fewer.
    Real most = size + rounding;
    for (std::uint64_t rest = count - 1, left = count; left > 0; rest /= 2, left /= 2) {
      if (left % 2 == 1) power *= factor;
      if (rest % 2 == 1) most_power *= most;
      // Squaring what is already negligible would only underflow, which is slow.
      factor = most < 1e-100L ? Complex{} : factor * factor;
      most = most < 1e-100L ? most : most * most;
    }
    const Real power_error = count * rounding * most_power;
    error = error * (size + rounding) * most_power + std::sqrt(std::norm(value)) * power_error;
    value *= power;
  }
};

std::size_t wrapped(std::int64_t index, std::size_t size) {
  return static_cast<std::size_t>(index) & (size - 1);
}

/// The sum on a circle of points that covers `range`. What wraps round from below only makes the answer
/// larger.
LossGrid convolve(std::span<const Summand> summands, const LossRange& range, Real step) {
  LossGrid sum = {.step = step, .first = static_cast<std::int64_t>(std::floor(range.low / step))};
  const std::size_t size = std::bit_ceil(static_cast<std::size_t>((range.high - range.low) / step) + 4);
  // No coefficient of a distribution errs by more: each halving adds a twiddle's error and its own, and a
  // power's products add less than one halving's for each factor.
  // The slack also covers the absolute rounding of the masses, which is about 2^−64 a use.
  const Real rounding = 0x1p-61L * (std::bit_width(size) + 1);

  const kissfft<Real> fourier(size, false);
  std::vector<Complex> points(size);
  std::vector<Complex> spectrum(size);
  std::vector<Coefficient> product(size / 2 + 1);  // The rest are their conjugates.
  for (const Summand& summand : summands) {
    const LossGrid grid = summand.grid(step);
    std::fill(points.begin(), points.end(), 0);
    for (std::size_t i = 0; i < grid.masses.size(); ++i)
      points[wrapped(grid.first + static_cast<std::int64_t>(i), size)] += grid.masses[i];
    fourier.transform(points.data(), spectrum.data());
    for (std::size_t k = 0; k < product.size(); ++k)
      product[k].multiply(spectrum[k], summand.mechanism.count, rounding);
    sum.beyond += summand.mechanism.count * grid.beyond;
  }

  // The masses' errors add up to at most the Euclidean length of the coefficients' errors.
  Real squared_errors = 0;
  for (std::size_t k = 0; k < product.size(); ++k) {
    spectrum[k] = std::conj(product[k].value);  // Which turns the same transform into its inverse.
    spectrum[(size - k) % size] = product[k].value;
    squared_errors += 2 * std::pow(product[k].error + rounding * std::sqrt(std::norm(product[k].value)), 2);
  }
  sum.beyond += std::sqrt(squared_errors);
  fourier.transform(spectrum.data(), points.data());
  sum.masses.resize(size);
  for (std::size_t i = 0; i < size; ++i)
    sum.masses[i] = points[wrapped(sum.first + static_cast<std::int64_t>(i), size)].real() / size;
  return sum;
}

Real step_for(const LossRange& range) {
  return (range.high - range.low) / (kMostPoints - 8);
}

}  // namespace

Real epsilon_of_summed_loss(std::span<const Mechanism> mechanisms, Direction direction, Real delta) {
  const Real tail = delta * kTailShare;
  std::vector<Summand> summands;
  Real step = kFinestStep;
  for (const Mechanism& mechanism : mechanisms) {
    const Real chance = tail / mechanism.count / mechanisms.size();
    const LossRange range = range_of(loss_of(mechanism, direction), loss_limit(mechanism, chance), chance);
    summands.push_back({mechanism, direction, range});
    step = std::max({step, step_for(range), std::abs(range.high) * 1e-12L});
  }

  // A coarser grid widens the sum a little, so it may take a few tries to find one that fits.
  for (int attempt = 0; attempt < 4 && step <= kCoarsestStep; ++attempt) {
    const LossRange range = range_of_sum(summands, step, tail);
    if (!(range.low <= range.high && std::abs(range.high) < 1e12L)) break;
    if (step_for(range) <= step) {
      LossGrid sum = convolve(summands, range, step);
      // One tail wraps round from above. The other is for the relative error of the tails' masses.
      sum.beyond += 2 * tail;
      return sum.epsilon(delta);
    }
    step = 1.05L * step_for(range);
  }
  return HUGE_VALL;
}

}  // namespace tercet::privacy
