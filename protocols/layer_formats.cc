#include "protocols/layer_formats.h"

#include <algorithm>

#include "core/fixed_point.h"

namespace tercet {

AttentionFormats attention_formats(const NumberPlan& plan, const std::string& name) {
  return {plan.tensor(name + ".query"),  plan.tensor(name + ".key"),     plan.tensor(name + ".value"),
          plan.tensor(name + ".scores"), plan.tensor(name + ".weights"), plan.tensor(name)};
}

NormFormats norm_formats(const NumberPlan& plan, const std::string& name) {
  NormFormats formats = {plan.tensor(name + ".input"), plan.tensor(name + ".squares"), plan.tensor(name)};
  if (plan.tensors.contains(name + ".fine"))
    formats.fine = {plan.tensor(name + ".fine"), plan.tensor(name + ".fine_squares")};
  return formats;
}

NormFormats fit_norm(const Format& rows, std::size_t width, const Format& output) {
  // One bit more covers the rounding of the rows, and the floor.
  const int integer_bits = rows.integer_bits() + 1;
  const int squares_bits = 2 * integer_bits + index_bits(width);
  const int fraction = std::min({rows.fraction, (60 - squares_bits) / 2, 16});
  return {{1 + integer_bits + fraction, fraction}, {1 + squares_bits + 2 * fraction, 2 * fraction}, output};
}

}  // namespace tercet
