#include "protocols/masked/conversions.h"

#include <algorithm>

#include "core/error.h"
#include "protocols/masked/run_step.h"

namespace tercet::masked {
namespace {

void check_widening(int bits, int ring) {
  ensure(bits >= 2 && bits < ring && ring <= kFullRing, "cannot widen from ", bits, " to ", ring, " bits");
}

}  // namespace

int ring_after_rounding(const Terms& x, int fraction) {
  return std::min(kFullRing, x.ring + fraction - x.fraction);
}

Rounding plan_rounding(const Session& session, const Terms& x, int fraction, int ring) {
  ensure(ring >= 1 && ring <= ring_after_rounding(x, fraction), "the number plan needs ", ring,
         " bits of a share that has ", ring_after_rounding(x, fraction));
  const Terms finer = x.with_fraction(fraction);
  return {session.local().reader(finer), finer.fraction - fraction};
}

Masked narrow(Session& session, const Terms& x, int fraction, int ring, std::optional<Roles> roles) {
  const auto [in, drop] = plan_rounding(session, x, fraction, ring);
  return {run_step(session, NarrowStep{in, ring, drop}, x.size(), {x.words}, roles), ring, fraction};
}

Cost narrow_cost(int ring) {
  return cost_of(NarrowStep{.bits = ring});
}

Operand refresh(Session& session, const Terms& x, int fraction, int ring) {
  const auto [in, drop] = plan_rounding(session, x, fraction, ring);
  return {run_step(session, RefreshStep{in, ring, drop}, x.size(), {x.words}), ring, fraction};
}

Cost refresh_cost(int ring) {
  return cost_of(RefreshStep{.ring = ring});
}

Masked extend(Session& session, const Masked& x, int ring) {
  check_widening(x.ring, ring);
  return {run_step(session, ExtendStep{x.words.data(), x.ring, ring}, x.size(), {x.words}), ring, x.fraction};
}

Cost extend_cost(int bits, int ring) {
  return cost_of(ExtendStep{.bits = bits, .ring = ring});
}

Pair lift(Session& session, const Terms& x, int bits, std::int64_t lowest, int ring) {
  check_widening(bits, ring);
  const LiftStep step = {plan_rounding(session, x, x.fraction, bits).in, -static_cast<Word>(lowest), bits,
                         ring};
  return {run_step(session, step, x.size(), {x.words}), ring, x.fraction};
}

Pair lift(Session& session, const Terms& x, const Format& format, int ring) {
  return lift(session, x, narrow_ring(format), -(std::int64_t{1} << (format.bits - 1)), ring);
}

Cost lift_cost(int bits, int ring) {
  return cost_of(LiftStep{.bits = bits, .ring = ring});
}

Operand refresh(Session& session, const Pair& x) {
  return {run_step(session, PairRefreshStep{x.words.data(), x.ring}, x.size(), {x.words}), x.ring,
          x.fraction};
}

Cost pair_refresh_cost(int ring) {
  return cost_of(PairRefreshStep{.ring = ring});
}

Operand widen(Session& session, const Masked& x, int ring) {
  check_widening(x.ring, ring);
  return {run_step(session, WidenStep{x.words.data(), x.ring, ring}, x.size(), {x.words}), ring, x.fraction};
}

Cost widen_cost(int bits, int ring) {
  return cost_of(WidenStep{.bits = bits, .ring = ring});
}

Operand rescale(Session& session, const Terms& x, const Format& format, int ring) {
  const int bits = narrow_ring(format);
  check_widening(bits, ring);
  const auto [in, drop] = plan_rounding(session, x, format.fraction, bits);
  return {run_step(session, RescaleStep{in, bits, drop, ring}, x.size(), {x.words}), ring, format.fraction};
}

Cost rescale_cost(int bits, int ring) {
  return narrow_cost(bits) + widen_cost(bits, ring);
}

Operand to_operand(Session& session, const Terms& x, const Format& format, int ring) {
  const bool as_it_is = x.fraction == format.fraction && x.shift == 0 && x.constant == 0;
  if (as_it_is && x.form == Form::operand && x.ring >= ring) return {x.words, x.ring, x.fraction};
  if (ring_after_rounding(x, format.fraction) >= ring) return refresh(session, x, format.fraction, ring);
  if (x.fraction == format.fraction) return refresh(session, lift(session, x, format, ring));
  return rescale(session, x, format, ring);
}

}  // namespace tercet::masked
