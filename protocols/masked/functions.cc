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
  Buffer sums = session.device().upload_words(tabulate(function, table.index_bits, table.shift));
  table.sums = sums.data();
  return sums;
}

/// GELU has pieces of 1/8 on [−4, 4), tanh of 1/8 on [−8, 8), and SiLU of 1/4 on [−16, 16).
LineTable curve_table(Activation activation) {
  if (activation == Activation::silu) return {.index_bits = 7, .shift = kActivationFraction - 2};
  return {.index_bits = activation == Activation::tanh ? 7 : 6, .shift = kActivationFraction - 3};
}

int bits_of(const LineTable& table) {
  return table.index_bits + table.shift;
}

/// Pieces of 1/8 that end just above 1.
constexpr LineTable kExpTable = {.index_bits = 7, .shift = kActivationFraction - 3};
constexpr Word kExpStart = 119 << kExpTable.shift;

/// Groups of four cost few bits a round saved; one last group of up to eight saves four rounds more.
int radix_for(std::size_t width) {
  return width <= MaxStep::kMaxRadix ? std::max(2, static_cast<int>(width)) : 4;
}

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
  return ends + look_up_cost(table.index_bits, bits) +
         comparison_cost(bits - bits_of(table), true).overlapped() * 2 + deal_cost(3 * bits);
}

Masked row_max(Session& session, const Masked& x, std::size_t width) {
  ensure(width >= 1 && x.fraction > 0 && x.size() % width == 0, "cannot take the maximum of rows of ", width);
  const std::size_t rows = x.size() / width;
  Masked best = x;
  while (width > 1 || best.fraction > 0) {
    // Shifting m and λ apart rounds up or down, which is all that the first level needs.
    const int bits = best.ring - best.fraction;
    const int radix = radix_for(width);
    const std::size_t groups = divide_up(width, radix);
    const MaxStep step = {.in = best.words.data(),
                          .shift = best.fraction,
                          .width = static_cast<std::uint32_t>(width),
                          .groups = static_cast<std::uint32_t>(groups),
                          .radix = radix,
                          .bits = bits,
                          .chunks = comparison_chunks(bits)};
    best = {run_step(session, step, rows * groups, {best.words}), bits, 0};
    width = groups;
  }
  return best;
}

Cost row_max_cost(std::size_t width, int integer_bits) {
  Cost cost;
  while (width > 1 || cost.rounds == 0) {
    const int radix = radix_for(width);
    width = divide_up(width, radix);
    const Cost choice = deal_cost(1 << (radix - 1)) + open_cost(1) + deal_cost(2 * integer_bits);
    const Cost group = comparison_cost(integer_bits) * (radix * (radix - 1) / 2) + choice * (radix - 1) +
                       open_cost(integer_bits);
    cost = cost + group * width;
  }
  return cost;
}

Operand exponential(Session& session, const Masked& x, const Masked& max, const Format& format, int ring) {
  const int bits = narrow_ring(format);
  ensure(x.fraction == kActivationFraction && max.fraction == 0 && max.ring + x.fraction == x.ring &&
             x.size() % max.size() == 0 && format.integer_bits() >= 2 && bits <= 64 - LineTable::kGuardBits &&
             bits < ring && ring <= kFullRing,
         "the formats of an exponential do not fit together");
  LineTable table = kExpTable;
  const Buffer sums = load_table(session, table, [&](double at) {
    return std::exp2((at - static_cast<double>(kExpStart)) / kUnit + format.fraction);
  });
  const ExpStep step = {.in = x.words.data(),
                        .row_max = max.words.data(),
                        .max_shift = x.fraction,
                        .width = static_cast<std::uint32_t>(x.size() / max.size()),
                        .start = kExpStart,
                        .table = table,
                        .chunks = comparison_chunks(x.ring - bits_of(table), true),
                        .bits = bits,
                        .ring = ring};
  return {run_step(session, step, x.size(), {x.words, max.words, sums}), ring, format.fraction};
}

Cost exponential_cost(int input_ring, const Format& format, int ring) {
  const int bits = narrow_ring(format);
  return look_up_cost(kExpTable.index_bits, bits) +
         comparison_cost(input_ring - bits_of(kExpTable), true).overlapped() + deal_cost(3 * bits) +
         open_cost(bits) + widen_cost(bits, ring);
}

int Inverse::result_fraction() const {
  const Windows windows(*this);
  return windows.table_fraction + windows.shift * (windows.count - 1);
}

Operand invert(Session& session, const Terms& x, const Inverse& inverse, int ring) {
  const Windows windows(inverse);
  ensure(x.fraction == inverse.fraction && ring <= kFullRing,
         "the formats of an inverse do not fit together");
  const auto [in, drop] = plan_rounding(session, x, x.fraction - windows.drop, windows.bits);
  InverseStep step = {.in = in,
                      .addend = inverse.addend << (drop - windows.drop),
                      .bits = windows.bits,
                      .drop = drop,
                      .table = Windows::kTable,
                      .windows = windows.count,
                      .window_shift = windows.shift,
                      .ring = ring};
  for (int window = 0; window + 1 < windows.count; ++window) {
    step.chunks[window] = comparison_chunks(windows.comparison_bits(window));
  }
  const Buffer sums = load_table(session, step.table, [&](double at) {
    // Pieces well below a window's start are never chosen, and need only stay small.
    const double relative = std::max(std::ldexp(at, -Windows::kStartLog2), 0.75);
    return std::ldexp(windows.start, windows.table_fraction) * std::pow(relative, -windows.power);
  });
  return {run_step(session, step, x.size(), {x.words, sums}), ring, inverse.result_fraction()};
}

Cost invert_cost(const Inverse& inverse, int ring) {
  const Windows windows(inverse);
  const Cost window = look_up_cost(Windows::kTable.index_bits, InverseStep::kTableBits) + deal_cost(6 * ring);
  Cost cost = open_cost(windows.bits) + window * windows.count + refresh_cost(ring);
  for (int each = 0; each + 1 < windows.count; ++each) {
    cost = cost + comparison_cost(windows.comparison_bits(each)).overlapped();
  }
  return cost;
}

}  // namespace tercet::masked
