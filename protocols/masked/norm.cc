#include "protocols/masked/norm.h"

#include <algorithm>
#include <cmath>

#include "core/fixed_point.h"
#include "protocols/masked/conversions.h"
#include "protocols/masked/functions.h"
#include "protocols/numerics.h"
#include "sharing/masked/rows.h"

namespace tercet::masked {
namespace {

/// The sum of squares is compared with its limit to a part in 2 to this power.
constexpr int kLimitPrecision = 6;

struct Tier {
  Format input;
  Inverse inverse;
  int squares_ring = 0;
  int product_ring = 0;  // Of the rows and their factors.
};

/// The tier that holds every row comes first.
struct NormPlan {
  NormPlan(std::size_t width, const NormOptions& options, const NormFormats& formats) {
    const auto add = [&](const NormTier& tier, double floor, int least_log2, int most_log2) {
      const Inverse inverse = {.square_root = true,
                               .factor = options.length,
                               .fraction = tier.squares.fraction,
                               .addend = static_cast<Word>(floor),
                               .least_log2 = least_log2,
                               .most_log2 = most_log2};
      tiers.push_back({tier.input, inverse, std::max(inverse.input_ring(), narrow_ring(tier.input) + 2),
                       ring_at(formats.output, tier.input.fraction + inverse.result_fraction())});
    };
    if (formats.fine) {
      limit_log2 = std::ilogb(short_row_limit(formats.fine->squares)) + formats.squares.fraction;
      add({formats.input, formats.squares}, 0, limit_log2 - 1,
          std::max(formats.squares.bits - 1, limit_log2));
      gate_ring = tiers[0].inverse.input_ring() - limit_log2 + kLimitPrecision;
    }
    NormTier shortest = formats.fine.value_or(NormTier{formats.input, formats.squares});
    // No element is larger than the first tier allows, and the input reaches no further.
    shortest.input.bits = std::min(shortest.input.bits, ring_at(formats.input, shortest.input.fraction) - 1);
    const double floor = norm_floor(shortest.squares, width, options.epsilon);
    add(shortest, floor, std::ilogb(floor), shortest.squares.bits - 1);
  }

  std::vector<Tier> tiers;
  int limit_log2 = 0;  // In units of the first tier's squares.
  int gate_ring = 0;
};

}  // namespace

Operand norm(Session& session, const Terms& x, std::size_t width, const NormOptions& options,
             const NormFormats& formats) {
  const NormPlan plan(width, options, formats);
  const Local local = session.local();
  const std::size_t tiers = plan.tiers.size();

  std::vector<Masked> rounded(tiers);
  std::vector<Terms> sums(tiers);
  session.for_each(tiers, [&](std::size_t i) {
    const Tier& tier = plan.tiers[i];
    rounded[i] = narrow(session, x, tier.input.fraction, narrow_ring(tier.input));
    sums[i] = row_sums(local, squares(session, rounded[i], tier.squares_ring), Rows(x.size() / width, width));
  });

  std::vector<Operand> rows(tiers);
  std::vector<Masked> opened(tiers);
  Masked excess;  // Negative for a short row.
  session.together({[&] {
                      session.for_each(tiers, [&](std::size_t i) {
                        rows[i] = widen(session, rounded[i], plan.tiers[i].product_ring);
                      });
                    },
                    [&] {
                      session.for_each(tiers, [&](std::size_t i) {
                        opened[i] = open_for(session, sums[i], plan.tiers[i].inverse);
                      });
                    },
                    [&] {
                      if (!formats.fine) return;
                      excess = narrow(session, sums[0].plus(-(Word{1} << plan.limit_log2)),
                                      sums[0].fraction - plan.limit_log2 + kLimitPrecision, plan.gate_ring);
                    }});

  std::vector<Terms> scaled(tiers);
  session.for_each(tiers, [&](std::size_t i) {
    const Tier& tier = plan.tiers[i];
    const auto gate = formats.fine ? std::optional<Gate>({excess, i > 0}) : std::nullopt;
    scaled[i] = local.multiply(rows[i], invert(session, opened[i], tier.inverse, tier.product_ring, gate),
                               each_column(width));
  });
  return rescale(session, tiers == 1 ? scaled[0] : local.add(scaled[0], scaled[1]), formats.output,
                 kFullRing);
}

Cost norm_cost(std::size_t width, const NormOptions& options, const NormFormats& formats) {
  const NormPlan plan(width, options, formats);
  Cost cost =
      rescale_cost(narrow_ring(formats.output), kFullRing) * width + narrow_cost(plan.gate_ring).overlapped();
  for (const Tier& tier : plan.tiers) {
    const int bits = narrow_ring(tier.input);
    const Cost each = narrow_cost(bits) + squares_cost(bits, tier.squares_ring) +
                      widen_cost(bits, tier.product_ring).overlapped();
    const Cost row = each * width + invert_cost(tier.inverse, tier.product_ring, plan.gate_ring);
    cost = cost + (&tier == plan.tiers.data() ? row : row.overlapped());
  }
  return cost;
}

}  // namespace tercet::masked
