#include "privacy/formats.h"

#include <algorithm>
#include <cmath>

namespace tercet::privacy {

Format mapped_format(const ClipPlan& plan) {
  const int fraction = std::min(20, 30 - plan.length_log2);
  return {1 + plan.length_log2 + fraction, fraction};
}

NoisedState::NoisedState(const ReleasePlan& plan)
    : options{.epsilon = 0x1p-12, .length = std::sqrt(plan.source().width)} {
  // Three samples, each of which is under 18 sigmas.
  constexpr double kNoiseReach = 54;
  const double unit = std::ldexp(1, plan.source().format.fraction);
  const double largest = static_cast<double>(plan.state_radius()) + kNoiseReach * plan.sigma();
  // A norm does not mind the scale, so read it with as many fraction bits as make a typical value 1 or 2.
  format = {std::ilogb(largest) + 3, std::ilogb(std::sqrt(unit * unit + 3 * plan.sigma() * plan.sigma()))};
  norm = fit_norm(format, plan.source().width, plan.source().format);
}

}  // namespace tercet::privacy
