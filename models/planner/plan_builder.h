#pragma once

#include <climits>
#include <memory>
#include <string>
#include <vector>

#include "models/planner/bounds.h"
#include "models/weight_window.h"
#include "protocols/numerics.h"

namespace tercet {

/// The last place of a number with `fraction` bits.
inline double unit(int fraction) {
  return std::ldexp(1, -fraction);
}

/// What the planner knows of a tensor.
struct Proven {
  Bounds bounds;
  int fraction = 0;
  std::vector<std::string> summands;  ///< Tensors that must be computed as wide as any sum this joins.
};

/// Turns bounds into the entries of a plan. Throws bad_input, naming the entry, for one that does not fit.
class PlanBuilder {
 public:
  /// See plan_numbers() for `given`.
  PlanBuilder(const Model& model, const NumberPlan* given) : weights_(model, kReadAgain), given_(given) {}

  [[nodiscard]] const NumberPlan& plan() const { return plan_; }
  [[nodiscard]] const NumberPlan* given() const { return given_; }

  /// The result must not outlive this object.
  RoundedWeight weight(const std::string& name, int fraction);

  /// With `precision` significant bits in a typical value, as far as `most_fraction` allows.
  RoundedWeight weight_by_spread(const std::string& name, int precision, int most_fraction = INT_MAX);

  /// A tensor that is computed with no rounding, and one that is rounded.
  Proven exact(const std::string& name, const Bounds& bounds, int fraction, int most_bits = kMaxFormatBits);
  Proven rounded(const std::string& name, const Bounds& bounds, int fraction, int most_bits = kMaxFormatBits);

  /// Gives tensor `name` the narrowest format with `fraction` bits that holds every magnitude up to
  /// `largest`.
  void fit(const std::string& name, double largest, int fraction, int most_bits = kMaxFormatBits);
  void set(const std::string& name, const Format& format);

  /// Gives each of the tensors `names` at least the integer bits of tensor `like`.
  void widen(const std::vector<std::string>& names, const std::string& like);

  [[noreturn]] static void refuse(const std::string& name, int most_bits);

 private:
  static constexpr std::size_t kReadAgain = 2;  // Attention goes back to its queries and keys.

  WeightWindow weights_;
  const NumberPlan* given_;
  NumberPlan plan_;
};

}  // namespace tercet
