#include "privacy/accounting/loss_grid.h"

#include <algorithm>
#include <cmath>

#include "privacy/accounting/bisection.h"

namespace tercet::privacy {

Real LossGrid::epsilon(Real delta) const {
  // Just above a point, delta is beyond + above − exp(epsilon − point) · weighted, over the masses after it.
  const Real allowed = delta - beyond;
  if (!(allowed > 0)) return HUGE_VALL;
  const Real decay = std::exp(-step);
  Real above = 0;
  Real weighted = 0;
  for (std::size_t i = masses.size(); i-- > 0;) {
    above += masses[i];
    weighted = (weighted + masses[i]) * decay;
    if (above - weighted <= allowed && i > 0) continue;
    const Real point = (first + static_cast<Real>(i) - 1) * step;
    if (above - weighted <= allowed) return std::max<Real>(point, 0);
    const Real past = weighted > 0 ? std::min(step, std::log((above - allowed) / weighted)) : step;
    return std::max<Real>(point + past, 0);
  }
  return HUGE_VALL;
}

Real LossGrid::log_moment(Real factor) const {
  // From the end with the least weight, so that no partial sum can overflow.
  const Real decay = std::exp(-std::abs(factor) * step);
  Real sum = 0;
  for (std::size_t i = 0; i < masses.size(); ++i)
    sum = sum * decay + masses[factor > 0 ? i : masses.size() - 1 - i];
  const Real end = first + (factor > 0 ? static_cast<Real>(masses.size() - 1) : 0);
  return std::isnormal(sum) ? std::log(sum) + factor * end * step : HUGE_VALL;
}

LossRange range_of(const Loss& loss, Real limit, Real chance) {
  // The lower end costs only tightness, and a chance below this could not be told from 1.
  const Real lower_chance = std::max(chance, 1e-17L);
  return {bisect(-limit, limit, [&](Real value) { return loss(value).p >= 1 - lower_chance; }),
          bisect(limit, -limit, [&](Real value) { return loss(value).p <= chance; })};
}

LossGrid put_on_grid(const Loss& loss, const LossRange& range, Real step) {
  LossGrid grid = {.step = step, .first = static_cast<std::int64_t>(std::floor(range.low / step))};
  grid.masses.resize(static_cast<std::size_t>(std::ceil(range.high / step) - grid.first) + 2);
  const Real spread = -std::expm1(-step);
  Tails before = loss(grid.first * step);
  grid.masses[0] = 1 - before.p;
  for (std::size_t i = 1; i < grid.masses.size(); ++i) {
    const Real start = (grid.first + static_cast<Real>(i) - 1) * step;
    const Tails after = loss((grid.first + static_cast<Real>(i)) * step);
    const Real p = std::max<Real>(before.p - after.p, 0);
    const Real q = before.q - after.q;
    // Where Q's mass has underflowed, all of P's goes up.
    const Real upper =
        q > 0 && std::isnormal(q) ? std::clamp<Real>((p - q * std::exp(start)) / spread, 0, p) : p;
    grid.masses[i - 1] += p - upper;
    grid.masses[i] += upper;
    before = after;
  }
  grid.beyond = before.p;
  return grid;
}

}  // namespace tercet::privacy
