#include "privacy/masked/likeness.h"

#include <array>
#include <numbers>

#include "core/fixed_point.h"
#include "privacy/masked/clipping.h"
#include "protocols/masked/conversions.h"
#include "protocols/masked/functions.h"
#include "protocols/masked/norm.h"
#include "protocols/numerics.h"

namespace tercet::privacy {
namespace {

using namespace masked;

constexpr Exponential kExponential = {.fraction = 20, .ring = 24, .reach = 15};

}  // namespace

Operand likeness(Session& session, const Terms& vectors, const Terms& query, const ReleasePlan& plan) {
  const Local local = session.local();
  const std::size_t width = plan.source().width;
  Operand records =
      as_operand(norm(session, local.join(std::array{vectors, query}), width, {.epsilon = 0, .length = 1},
                      fit_norm(plan.source().format, width, kUnitFormat)));
  const Operand direction = {records.words.slice(vectors.size(), width), records.ring, records.fraction};
  records.words = records.words.slice(0, vectors.size());
  const Terms cosines = local.row_dots(records, direction, width);

  const Word factor = to_fixed(-std::numbers::log2e / plan.query().temperature, kFactorFraction);
  const Terms distances = local.times(cosines.plus(-to_fixed(plan.query().saturation, cosines.fraction)),
                                      factor, kFactorFraction);
  const Terms shortfalls = activate(session, distances, Activation::relu, kExponentFormat);
  const Masked exponents = narrow(session, local.times(shortfalls.plus(kExponentMargin), -Word{1}, 0),
                                  kActivationFraction, narrow_ring(kExponentFormat));
  return rescale(session, exponential(session, exponents, kExponential), kGridFormat, kFullRing);
}

}  // namespace tercet::privacy
