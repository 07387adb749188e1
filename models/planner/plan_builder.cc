#include "models/planner/plan_builder.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "models/planner/precision.h"

namespace tercet {
namespace {

Format format_for(const std::string& name, double largest, int fraction, int most_bits) {
  // The margin covers the rounding of the doubles in which bounds are computed.
  const double units = std::ldexp(largest * (1 + 1e-6), fraction);
  if (!(units < std::ldexp(1, most_bits - 1))) PlanBuilder::refuse(name, most_bits);
  return {std::ilogb(std::max(1.0, units)) + 2, fraction};
}

}  // namespace

void PlanBuilder::refuse(const std::string& name, int most_bits) {
  fail(ErrorKind::bad_input, "this model's weights are too large for fixed point: ", name,
       " cannot be proven to fit ", most_bits, " bits. Check the checkpoint with --clear float.");
}

RoundedWeight PlanBuilder::weight(const std::string& name, int fraction) {
  if (given_ != nullptr) fraction = given_->weight(name).fraction;
  const float largest = largest_magnitude(weights_.read(name)->values);
  plan_.weights[name] = format_for(name, largest + unit(fraction), fraction, kMaxFormatBits);
  return {[this, name] { return weights_.read(name); }, unit(fraction) / 2};
}

RoundedWeight PlanBuilder::weight_by_spread(const std::string& name, int precision, int most_fraction) {
  return weight(name, std::min(weight_fraction(*weights_.read(name), precision), most_fraction));
}

Proven PlanBuilder::exact(const std::string& name, const Bounds& bounds, int fraction, int most_bits) {
  fit(name, bounds.largest(), fraction, most_bits);
  return {bounds, fraction, {name}};
}

Proven PlanBuilder::rounded(const std::string& name, const Bounds& bounds, int fraction, int most_bits) {
  if (given_ != nullptr) fraction = given_->tensor(name).fraction;
  const Bounds looser = bounds.loosened(kRoundingError * unit(fraction));
  fit(name, looser.largest(), fraction, most_bits);
  return {looser, fraction, {}};
}

void PlanBuilder::fit(const std::string& name, double largest, int fraction, int most_bits) {
  set(name, format_for(name, largest, fraction, most_bits));
}

void PlanBuilder::set(const std::string& name, const Format& format) {
  if (given_ != nullptr) {
    const Format& allowed = given_->tensor(name);
    if (format.fraction != allowed.fraction || format.bits > allowed.bits)
      fail(ErrorKind::bad_input, name, " does not fit its format");
  }
  plan_.tensors[name] = format;
}

void PlanBuilder::widen(const std::vector<std::string>& names, const std::string& like) {
  for (const std::string& name : names) {
    const Format& format = plan_.tensor(name);
    fit(name, std::ldexp(0.99, std::max(format.integer_bits(), plan_.tensor(like).integer_bits())),
        format.fraction);
  }
}

}  // namespace tercet
