#include "privacy/accounting/mechanism.h"

#include <cmath>

#include "core/error.h"

namespace tercet::privacy {

Mechanism::Kind parse_kind(std::string_view name) {
  if (name == "gaussian") return Mechanism::Kind::gaussian;
  if (name == "discrete_gaussian") return Mechanism::Kind::discrete_gaussian;
  if (name == "laplace") return Mechanism::Kind::laplace;
  if (name == "poisson_gaussian") return Mechanism::Kind::poisson_gaussian;
  fail(ErrorKind::bad_input, "unknown mechanism \"", name,
       "\" (known: gaussian, discrete_gaussian, laplace, poisson_gaussian)");
}

void check_between(std::string_view what, double value, double least, double most) {
  if (value >= least && value <= most) return;
  fail(ErrorKind::bad_input, what, " is ", value, ", and must be from ", least, " to ", most);
}

void check_mechanism(const Mechanism& mechanism) {
  check_between(mechanism.kind == Mechanism::Kind::laplace ? "the scale" : "sigma", mechanism.scale, 1e-100,
                1e100);
  check_between("the sensitivity", mechanism.sensitivity, 1e-100, 1e100);
  check_between("the sensitivity over the noise's scale", static_cast<double>(mechanism.shift()), 1e-30, 1e6);
  check_between("the count", static_cast<double>(mechanism.count), 1, kMostUses);
  check_between("q", mechanism.rate, 1e-12, 1);
  if (mechanism.rate != 1 && mechanism.kind != Mechanism::Kind::poisson_gaussian) {
    fail(ErrorKind::bad_input, "only poisson_gaussian takes a sampling rate q");
  }
  if (mechanism.kind == Mechanism::Kind::discrete_gaussian &&
      mechanism.sensitivity != std::floor(mechanism.sensitivity)) {
    fail(ErrorKind::bad_input, "a discrete Gaussian's sensitivity must be a whole number");
  }
}

void check_delta(double delta) {
  check_between("delta", delta, kLeastDelta, 0.5);
}

double round_up(Real value) {
  const auto nearest = static_cast<double>(value);
  return nearest >= value ? nearest : std::nextafter(nearest, HUGE_VAL);
}

}  // namespace tercet::privacy
