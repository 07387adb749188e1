#pragma once

// The filter for budgets that are spent adaptively. docs/privacy-design.md has the argument.

namespace tercet::privacy {

struct Promise {
  double epsilon = 0;
  double delta = 0;

  bool operator==(const Promise&) const = default;
};

inline constexpr double kLeastEpsilon = 1e-3;
inline constexpr double kMostEpsilon = 1e6;

/// Above this epsilon, delta no longer covers the sampler's distance from a true discrete Gaussian.
inline constexpr double kMostCoveredEpsilon = 20;

/// What some releases cost together. Every field adds up, rounded up.
struct Charge {
  double shift_squared = 0;  ///< μ² of the Gaussian mechanism that tells at least as much.
  double pure_epsilon = 0;   ///< Of those that need no delta.
  double samples = 0;        ///< Of noise. None, if they are all randomised responses.

  Charge operator+(const Charge& other) const;
  Charge operator*(double count) const;
  bool operator==(const Charge&) const = default;
};

/// Throws bad_input unless releases or a budget can keep this promise.
void check_promise(const Promise& promise);

/// The largest μ² that keeps a promise, with a part of its delta set aside for the sampler.
double most_shift_squared(const Promise& promise);

/// One use of a mechanism that needs no delta.
Charge pure_charge(double epsilon);

/// Whether releases that cost `spent` in all keep the promise, even if each was chosen in the light of those
/// before it. False for anything negative or not a number.
bool within(const Charge& spent, const Promise& budget);

/// The least epsilon that would do for a budget with this delta.
double spent_epsilon(const Charge& spent, double delta);

/// The largest epsilon that one more Gaussian release at the budget's delta can have, or 0.
double affordable_epsilon(const Charge& spent, const Promise& budget);

}  // namespace tercet::privacy
