#include "protocols/masked/functions.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/fixed_point.h"
#include "protocols/masked/conversions.h"
#include "protocols/masked/gadget_costs.h"
#include "protocols/masked/run_step.h"
#include "protocols/numerics.h"

namespace tercet::masked {
namespace {

constexpr double kUnit = 1 << kActivationFraction;

/// Uploads the table of `function`, and points `table` at it.
Buffer load_table(Session& session, LineTable& table, const std::function<double(double)>& function) {
  Buffer sums = session.device().upload_words(tabulate(function, table));
  table.sums = sums.data();
  return sums;
}

/// GELU has pieces of 1/8 on [−4, 4), tanh of 1/8 on [−8, 8), and SiLU curved ones of 1/4 on [−16, 16).
LineTable curve_table(Activation activation) {
  if (activation == Activation::silu)
    return {.index_bits = 7, .shift = kActivationFraction - 2, .curved = true};
  return {.index_bits = activation == Activation::tanh ? 7 : 6, .shift = kActivationFraction - 3};
}

int bits_of(const LineTable& table) {
  return table.index_bits + table.shift;
}

/// Lines of 1/8, or curves of 1/4 to reach further. The table's input is x + start, and it ends above x = 1.
struct ExpTable {
  explicit ExpTable(int reach)
      : table{.index_bits = 7, .shift = kActivationFraction - (reach > 15 ? 2 : 3), .curved = reach > 15},
        start(reach > 15 ? Word{1} * reach << kActivationFraction : Word{119} << table.shift) {}

  LineTable table;
  Word start;
};

/// How an Inverse maps onto InverseStep.
struct Windows {
  static constexpr LineTable kTable = {.index_bits = 7, .shift = 10};
  static constexpr int kStartLog2 = kTable.shift + 5;  // Where the first window starts.
  static constexpr int kPrecision = 17;                // The table starts at 2^17 to 2^18.

  explicit Windows(const Inverse& inverse)
      : power(inverse.square_root ? 0.5 : 1),
        drop(inverse.least_log2 - kStartLog2),
        bits(inverse.input_ring() - drop),
        // With a whole octave to spare at the top, so that rounding stays inside the last window.
        count(std::max(1, (inverse.most_log2 - inverse.least_log2 + 2) / 2)),
        shift(inverse.square_root ? 1 : 2),
        start(inverse.factor * std::exp2(power * (inverse.fraction - inverse.least_log2))),
        table_fraction(kPrecision - std::ilogb(start)) {
    ensure(inverse.most_log2 > inverse.least_log2 && count <= InverseStep::kMaxWindows,
           "an inverse cannot span ", inverse.most_log2 - inverse.least_log2, " octaves");
  }

  [[nodiscard]] int comparison_bits(int window) const { return bits - 2 * (window + 1) - kTable.shift; }

  double power;
  int drop;
  int bits;
  int count;
  int shift;
  double start;  // The result at the start of the first window.
  int table_fraction;
};

}  // namespace

int activation_ring(Activation activation, const Format& input) {
  if (activation == Activation::relu) return std::max(narrow_ring(input), 3);
  return std::max(narrow_ring(input), bits_of(curve_table(activation)) + 2);
}

Masked activate(Session& session, const Terms& x, Activation activation, const Format& input) {
  const int bits = activation_ring(activation, input);
  ensure(input.fraction == kActivationFraction && bits <= 64 - LineTable::kGuardBits,
         "an activation cannot take ", input.bits, " bits with ", input.fraction, " of fraction");
  const auto [in, drop] = plan_rounding(session, x, input.fraction, bits);
  if (activation == Activation::relu) {
    return {run_step(session, ReluStep{in, bits, drop, comparison_chunks(bits)}, x.size(), {x.words}), bits,
            input.fraction};
  }

  LineTable table = curve_table(activation);
  const bool saturates = activation == Activation::tanh;
  const double lowest = saturates ? -kUnit : 0;
  const double centre = 1 << (bits_of(table) - 1);
  const Buffer sums = load_table(session, table, [&](double at) {
    return evaluate(activation, (at - centre) / kUnit) * kUnit - lowest;
  });
  const CurveStep step = {.in = in,
                          .bits = bits,
                          .drop = drop,
                          .table = table,
                          .chunks = comparison_chunks(bits - bits_of(table), true),
                          .lowest = static_cast<Word>(to_fixed(lowest, 0)),
                          .highest = static_cast<Word>(kUnit),
                          .saturates = saturates};
  return {run_step(session, step, x.size(), {x.words, sums}), bits, input.fraction};
}

Cost activate_cost(Activation activation, const Format& input) {
  const int bits = activation_ring(activation, input);
  const Cost ends = open_cost(bits) + deal_cost(2 * bits) + open_cost(bits);
  if (activation == Activation::relu) return ends + comparison_cost(bits);
  const LineTable table = curve_table(activation);
  return ends + look_up_cost(table, bits) + comparison_cost(bits - bits_of(table), true).overlapped() * 2 +
         deal_cost(3 * bits);
}

Terms squares(Session& session, const Masked& x, int ring) {
  ensure(x.ring >= 2 && x.ring + 2 <= ring && ring <= kFullRing, "cannot square ", x.ring, " bits into ",
         ring);
  return {run_step(session, SquareStep{x.words.data(), x.ring, ring}, x.size(), {x.words}), ring,
          2 * x.fraction};
}

Cost squares_cost(int bits, int ring) {
  return deal_cost(ring - 1 + 2 * (ring - bits - 1));
}

Terms exponential(Session& session, const Masked& x, const Exponential& settings) {
  ensure(x.fraction == kActivationFraction && settings.ring >= settings.fraction + 3 &&
             settings.ring <= 64 - LineTable::kGuardBits && settings.reach >= 15 && settings.reach <= 30,
         "the formats of an exponential do not fit together");
  ExpTable exp(settings.reach);
  const Buffer sums = load_table(session, exp.table, [&](double at) {
    return std::exp2((at - static_cast<double>(exp.start)) / kUnit + settings.fraction);
  });
  const ExpStep step = {x.words.data(), exp.start, exp.table,
                        comparison_chunks(x.ring - bits_of(exp.table), true), settings.ring};
  return {run_step(session, step, x.size(), {x.words, sums}), settings.ring, settings.fraction};
}

Cost exponential_cost(int input_ring, const Exponential& settings) {
  const LineTable table = ExpTable(settings.reach).table;
  return look_up_cost(table, settings.ring) +
         comparison_cost(input_ring - bits_of(table), true).overlapped() + deal_cost(3 * settings.ring);
}

int Inverse::result_fraction() const {
  const Windows windows(*this);
  return windows.table_fraction + windows.shift * (windows.count - 1);
}

Operand invert(Session& session, const Terms& x, const Inverse& inverse, int ring) {
  return invert(session, open_for(session, x, inverse), inverse, ring, std::nullopt);
}

Masked open_for(Session& session, const Terms& x, const Inverse& inverse) {
  const Windows windows(inverse);
  ensure(x.fraction == inverse.fraction, "the formats of an inverse do not fit together");
  return narrow(session, x.plus(inverse.addend), x.fraction - windows.drop, windows.bits);
}

Operand invert(Session& session, const Masked& opened, const Inverse& inverse, int ring,
               const std::optional<Gate>& gate) {
  const Windows windows(inverse);
  ensure(opened.ring == windows.bits && ring <= kFullRing && (!gate || gate->value.size() == opened.size()),
         "the formats of an inverse do not fit together");
  InverseStep step = {.in = opened.words.data(),
                      .table = Windows::kTable,
                      .windows = windows.count,
                      .window_shift = windows.shift,
                      .ring = ring};
  if (gate) {
    step.gate = gate->value.words.data();
    step.gate_chunks = comparison_chunks(gate->value.ring);
    step.open_sign = gate->opens_if_negative ? 1 : 0;
  }
  for (int window = 0; window + 1 < windows.count; ++window) {
    step.chunks[window] = comparison_chunks(windows.comparison_bits(window));
  }
  const Buffer sums = load_table(session, step.table, [&](double at) {
    // Pieces well below a window's start are never chosen, and need only stay small.
    const double relative = std::max(std::ldexp(at, -Windows::kStartLog2), 0.75);
    return std::ldexp(windows.start, windows.table_fraction) * std::pow(relative, -windows.power);
  });
  return {run_step(session, step, opened.size(), {opened.words, sums}), ring, inverse.result_fraction()};
}

Cost invert_cost(const Inverse& inverse, int ring, int gate_ring) {
  const Windows windows(inverse);
  const Cost window =
      look_up_cost(Windows::kTable, InverseStep::kTableBits) + deal_cost((gate_ring > 0 ? 12 : 6) * ring);
  Cost cost = open_cost(windows.bits) + window * windows.count + refresh_cost(ring);
  if (gate_ring > 0) cost = cost + comparison_cost(gate_ring).overlapped();
  for (int each = 0; each + 1 < windows.count; ++each) {
    cost = cost + comparison_cost(windows.comparison_bits(each)).overlapped();
  }
  return cost;
}

}  // namespace tercet::masked
