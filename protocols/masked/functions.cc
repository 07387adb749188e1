#include "protocols/masked/functions.h"

#include <algorithm>

#include "core/error.h"
#include "core/fixed_point.h"
#include "protocols/masked/chunks.h"
#include "protocols/masked/conversions.h"
#include "protocols/masked/run_step.h"
#include "protocols/numerics.h"

namespace tercet::masked {
namespace {

constexpr double kUnit = 1 << kActivationFraction;
static_assert(ExpStep::kFraction == kActivationFraction);

/// GELU has pieces of 1/8 on [−4, 4), tanh of 1/8 on [−8, 8), and SiLU curved ones of 1/4 on [−16, 16).
LineTable curve_table(Activation activation) {
  if (activation == Activation::silu)
    return {.index_bits = 7, .shift = kActivationFraction - 2, .curved = true};
  return {.index_bits = activation == Activation::tanh ? 7 : 6, .shift = kActivationFraction - 3};
}

int bits_of(const LineTable& table) {
  return table.index_bits + table.shift;
}

ReluStep relu_step(int bits) {
  return {.bits = bits, .chunks = comparison_chunks(bits)};
}

CurveStep curve_step(Activation activation, int bits) {
  const LineTable table = curve_table(activation);
  const bool saturates = activation == Activation::tanh;
  return {.bits = bits,
          .table = table,
          .chunks = comparison_chunks(bits - bits_of(table), true),
          .lowest = static_cast<Word>(to_fixed(saturates ? -1 : 0, kActivationFraction)),
          .highest = static_cast<Word>(kUnit),
          .saturates = saturates};
}

std::vector<Word> curve_sums(Activation activation, const CurveStep& step) {
  const double centre = 1 << (bits_of(step.table) - 1);
  const double lowest = from_fixed(to_signed(step.lowest, 64), 0);
  return tabulate([&](double at) { return evaluate(activation, (at - centre) / kUnit) * kUnit - lowest; },
                  step.table);
}

ExpStep exp_step(int input_ring, const Exponential& settings) {
  const int index_bits = settings.reach > 15 ? 5 : 4;
  const int drop = ExpStep::kGuardBits + settings.reach - settings.fraction;
  ensure(settings.ring >= settings.fraction + 3 && settings.reach <= 31 &&
             settings.ring + ExpStep::kFraction + std::max(0, drop) <= 64,
         "the formats of an exponential do not fit together");
  return {.reach = settings.reach,
          .index_bits = index_bits,
          .chunks = comparison_chunks(input_ring - kActivationFraction - index_bits, true),
          .raise = std::max(0, -drop),
          .drop = std::max(0, drop),
          .ring = settings.ring};
}

}  // namespace

int activation_ring(Activation activation, const Format& input) {
  if (activation == Activation::relu) return std::max(narrow_ring(input), 3);
  return std::max(narrow_ring(input), bits_of(curve_table(activation)) + 2);
}

Terms activate(Session& session, const Terms& x, Activation activation, const Format& input) {
  const int bits = activation_ring(activation, input);
  ensure(input.fraction == kActivationFraction && bits <= 64 - LineTable::kGuardBits,
         "an activation cannot take ", input.bits, " bits with ", input.fraction, " of fraction");
  const auto run = [&](auto step) {
    const Rounding rounding = plan_rounding(session, x, input.fraction, bits);
    step.in = rounding.in;
    step.drop = rounding.drop;
    return Terms{run_step(session, step, x.size(), {x.words}), bits, input.fraction};
  };
  if (activation == Activation::relu) return run(relu_step(bits));

  CurveStep step = curve_step(activation, bits);
  Buffer& sums = session.tables()[activation];
  if (sums.size() == 0) sums = session.device().upload_words(curve_sums(activation, step));
  step.table.sums = sums.data();
  return run(step);
}

Cost activate_cost(Activation activation, const Format& input) {
  const int bits = activation_ring(activation, input);
  return activation == Activation::relu ? cost_of(relu_step(bits)) : cost_of(curve_step(activation, bits));
}

Terms exponential(Session& session, const Masked& x, const Exponential& settings) {
  ensure(x.fraction == kActivationFraction, "an exponential cannot take ", x.fraction, " fraction bits");
  ExpStep step = exp_step(x.ring, settings);
  step.in = x.words.data();
  return {run_step(session, step, x.size(), {x.words}), settings.ring, settings.fraction};
}

Cost exponential_cost(int input_ring, const Exponential& settings) {
  return cost_of(exp_step(input_ring, settings));
}

}  // namespace tercet::masked
