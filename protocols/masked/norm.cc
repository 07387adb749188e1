#include "protocols/masked/norm.h"

#include <algorithm>
#include <cmath>

#include "protocols/masked/products.h"
#include "protocols/numerics.h"

namespace tercet::masked {
namespace {

struct NormPlan {
  NormPlan(std::size_t width, const NormOptions& options, const NormFormats& formats, Need need) {
    const NormTier finest = formats.fine.value_or(NormTier{formats.input, formats.squares});
    const int fraction = std::max(finest.input.fraction, formats.input.fraction);
    const double floor = std::ldexp(norm_floor(finest.squares, width, options.epsilon),
                                    2 * fraction - finest.squares.fraction);
    // The first of two tiers has no floor.
    const double most =
        std::ldexp(1, formats.squares.integer_bits() + 2 * fraction) + (formats.fine ? floor : 0);
    inverse = {.square_root = true,
               .factor = options.length,
               .fraction = 2 * fraction,
               .addend = static_cast<Word>(floor),
               .least = floor,
               .most = most};
    scaling = {{1 + formats.input.integer_bits() + fraction, fraction},
               inverse.result_fraction(),
               target_for(formats.output, need),
               inverse.input_ring()};
  }

  Inverse inverse;
  Scaling scaling;
};

}  // namespace

Terms norm(Session& session, const Terms& x, std::size_t width, const NormOptions& options,
           const NormFormats& formats, Need need) {
  const auto [inverse, scaling] = NormPlan(width, options, formats, need);
  const Scalable rows = open_for_scaling(session, x, scaling);
  return scale(
      session, rows,
      invert_sums(session, rows.squares, Rows(x.size() / width, width), inverse, scaling.factor_ring()),
      scaling);
}

Cost norm_cost(std::size_t width, const NormOptions& options, const NormFormats& formats, Need need) {
  const auto [inverse, scaling] = NormPlan(width, options, formats, need);
  return (open_for_scaling_cost(scaling) + scale_cost(scaling)) * width +
         invert_cost(inverse, scaling.factor_ring());
}

}  // namespace tercet::masked
