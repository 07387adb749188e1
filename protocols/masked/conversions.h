#pragma once

// Changes of form, scale and ring. Costs are for one element.
//
// Each takes the `format` that the value is known to fit. Dropping fraction bits rounds at random,
// and errs by under 1.5 units. An evaluator receives only values under fresh pads, and the helper nothing.

#include <optional>

#include "protocols/cost.h"
#include "protocols/masked/session.h"
#include "protocols/plan.h"

namespace tercet::masked {

/// The ring in which a value of `format` has the spare bit that widening needs.
inline int narrow_ring(const Format& format) {
  return format.bits + 1;
}

/// The ring in which a value of `format` can be had at `fraction` bits, with its spare bit.
inline int ring_at(const Format& format, int fraction) {
  return narrow_ring(format) - format.fraction + fraction;
}

/// The ring in which `x` is still right once it has `fraction` fraction bits.
int ring_after_rounding(const Terms& x, int fraction);

/// `x` rounded to `fraction` bits, as a masked value modulo 2^ring. `x` must reach that ring.
Masked narrow(Session& session, const Terms& x, int fraction, int ring,
              std::optional<Roles> roles = std::nullopt);
Cost narrow_cost(int ring);

/// As narrow(), but gives an operand.
Operand refresh(Session& session, const Terms& x, int fraction, int ring);
Cost refresh_cost(int ring);

/// The same value in a wider ring. Needs one spare bit in `x`.
Masked extend(Session& session, const Masked& x, int ring);
Cost extend_cost(int bits, int ring);

/// The same for terms that are right in `bits`, of a value from `lowest` to under 2^(bits − 1) above that.
Pair lift(Session& session, const Terms& x, int bits, std::int64_t lowest, int ring);
Pair lift(Session& session, const Terms& x, const Format& format, int ring);
Cost lift_cost(int bits, int ring);

/// refresh() with nothing to round, and so nothing to deal.
Operand refresh(Session& session, const Pair& x);
Cost pair_refresh_cost(int ring);

/// As extend(), but gives an operand.
Operand widen(Session& session, const Masked& x, int ring);
Cost widen_cost(int bits, int ring);

/// narrow() to `format`, then widen().
Operand rescale(Session& session, const Terms& x, const Format& format, int ring);
Cost rescale_cost(int bits, int ring);

/// `x` in `format` as an operand in at least `ring`, by whichever of the above takes the fewest rounds.
Operand to_operand(Session& session, const Terms& x, const Format& format, int ring);

/// How a step reads `x` so as to have `fraction` fraction bits and `ring` bits in all.
struct Rounding {
  TermReader in;
  int drop = 0;
};
Rounding plan_rounding(const Session& session, const Terms& x, int fraction, int ring);

}  // namespace tercet::masked
