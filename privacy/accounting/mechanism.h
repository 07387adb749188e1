#pragma once

#include <cstdint>
#include <string_view>

namespace tercet::privacy {

/// Accounts are kept with 64 significant bits or more, so that rounding stays far below any usable delta.
using Real = long double;

/// Noise on a query that one record can move by `sensitivity`, used `count` times.
struct Mechanism {
  enum class Kind {
    gaussian,           ///< The query may be a vector, with its sensitivity in Euclidean length.
    discrete_gaussian,  ///< On the integers, in one dimension.
    laplace,
    poisson_gaussian,  ///< Gaussian, on a sample that takes each record with probability `rate`. Neighbours
                       ///< add or remove one.
  };

  Kind kind = Kind::gaussian;
  double scale = 0;  ///< Sigma, or Laplace's scale.
  double sensitivity = 1;
  double rate = 1;
  std::uint64_t count = 1;

  /// The sensitivity in units of the noise's scale.
  [[nodiscard]] Real shift() const { return Real{sensitivity} / scale; }
};

inline constexpr double kLeastDelta = 1e-30;
inline constexpr std::uint64_t kMostUses = 1'000'000'000'000;

/// These throw bad_input, naming the value. NaN and infinity never pass.
Mechanism::Kind parse_kind(std::string_view name);
void check_mechanism(const Mechanism& mechanism);
void check_delta(double delta);
void check_between(std::string_view what, double value, double least, double most);

/// The next double at or above `value`.
double round_up(Real value);

}  // namespace tercet::privacy
