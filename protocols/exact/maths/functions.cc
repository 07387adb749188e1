#include "protocols/exact/maths/functions.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "core/error.h"
#include "core/fixed_point.h"
#include "protocols/exact/gates.h"
#include "protocols/numerics.h"

namespace tercet::exact {
namespace {

constexpr int kPowerFraction = 13;
constexpr int kInverseIndexBits = 12;
constexpr int kInverseBits = 16;

/// An activation is ReLU, or for tanh the sign, less a table of |x| that is taken as 0 from 2^reach on.
struct Curve {
  int reach = 0;
  int index_bits = 0;
  int entry_bits = 0;
};

Curve curve_of(Activation activation) {
  if (activation == Activation::tanh) return {2, 12, 12};
  return activation == Activation::silu ? Curve{4, 12, 11} : Curve{2, 11, 10};
}

/// Whether x is not negative, and then the table's entry. For tanh that is inverted where x is negative.
Function sign_and_entry(Activation activation) {
  const auto build = [activation](Circuit& circuit, const Wires& bits) -> Wires {
    const Wire negative = ~bits.back();
    if (activation == Activation::relu) return {~negative};
    const Curve curve = curve_of(activation);
    const std::size_t end = kActivationFraction + curve.reach;
    Wires size = flipped(part(bits, 0, bits.size() - 1), negative);
    size.resize(std::max(size.size(), end));
    const auto table = [&](Word index) {
      const double middle = std::ldexp(static_cast<double>(index) + 0.5, curve.reach - curve.index_bits);
      const double limit = activation == Activation::tanh ? 1 : middle;
      return static_cast<Word>(to_fixed(limit - evaluate(activation, middle), kActivationFraction));
    };
    const Wires entry = only_if(
        circuit, none_set(circuit, from(size, end)),
        look_up(circuit, part(size, end - curve.index_bits, curve.index_bits), curve.entry_bits, table));
    return joined({~negative}, activation == Activation::tanh ? flipped(entry, negative) : entry);
  };
  return {concat("activation ", static_cast<int>(activation)), build};
}

Number activate_tile(Scheme& scheme, const Fixed& x, Activation activation, const Format& input, int ring) {
  if (activation == Activation::tanh) {
    // With e for the planes of the entry, it is 4096 − e, or where x is negative −1 − e.
    constexpr std::int64_t kOne = 1 << kActivationFraction;
    Integers weights = {kOne + 1};
    for (std::int64_t weight = 1; weight < kOne; weight *= 2) weights.push_back(-weight);
    const Bits bits = split_rounded(scheme, x, input, 0, sign_and_entry(activation)).bits;
    return scheme.affine(scheme.compose(bits, weights, ring), 1, -1);
  }
  const Split split = split_rounded(scheme, x, input, ring, sign_and_entry(activation));
  Number rounded;
  Number positive;
  Number entry;
  scheme.together({[&] { rounded = rounded_quotient(scheme, split); },
                   [&] { positive = compose_unsigned(scheme, split.bits.slice(0, 1), ring); },
                   [&] {
                     if (split.bits.planes() > 1)
                       entry = compose_unsigned(scheme, split.bits.slice(1, split.bits.planes() - 1), ring);
                   }});
  const Number relu = scheme.product(rounded, positive, ring);
  return activation == Activation::relu ? relu : scheme.add(relu, entry, {}, -1);
}

/// The fraction bits of the table, whose entries are then below 2^kInverseBits.
int table_fraction(const Inverse& inverse) {
  return kInverseBits - 1 - std::ilogb(inverse.numerator);
}

/// By how much the table's entry is shifted down, for an x whose highest bit is at `place`.
int halvings(const Inverse& inverse, int place) {
  return inverse.square_root ? place / 2 : place;
}

Function inverse_bits(const Inverse& inverse) {
  const auto build = [inverse](Circuit& circuit, const Wires& bits) {
    // x is m · 2^place for an m from 1 to 2. A root's table also reads whether the place is odd.
    const int most = halvings(inverse, inverse.width - 1);
    const Wires lead = leading_one(circuit, from(bits, inverse.least_log2));
    const int mantissa_bits = kInverseIndexBits - (inverse.square_root ? 1 : 0);
    Wires index = shifted_by(circuit, bits, {lead.rbegin(), lead.rend()}, inverse.width - 1 - mantissa_bits,
                             mantissa_bits);
    Wires shifts(most - halvings(inverse, inverse.least_log2) + 1);
    Wire odd;
    for (int place = inverse.least_log2; place < inverse.width; ++place) {
      shifts[most - halvings(inverse, place)] ^= lead[place - inverse.least_log2];
      if (place % 2 == 1) odd ^= lead[place - inverse.least_log2];
    }
    if (inverse.square_root) index.push_back(odd);
    const auto table = [&](Word entry) {
      const double m =
          (1 + std::ldexp(static_cast<double>(low_bits(entry, mantissa_bits)) + 0.5, -mantissa_bits)) *
          (entry >> mantissa_bits == 0 ? 1 : 2);
      return static_cast<Word>(std::llrint(
          std::ldexp(inverse.numerator / (inverse.square_root ? std::sqrt(m) : m), table_fraction(inverse))));
    };
    return shifted_by(circuit, look_up(circuit, index, kInverseBits, table), shifts, 0,
                      kInverseBits + shifts.size() - 1);
  };
  return {concat("inverse ", inverse.square_root, " ", std::bit_cast<Word>(inverse.numerator), " ",
                 inverse.least_log2),
          build};
}

}  // namespace

Number activate(Scheme& scheme, const Fixed& x, Activation activation, const Format& input, int ring) {
  ensure(input.fraction == kActivationFraction, "an activation's input has the wrong fraction");
  return in_tiles(scheme, x.size(), 1, [&](std::size_t first, std::size_t count) {
    return activate_tile(scheme, x.slice(first, count), activation, input, ring);
  });
}

Number powers_of_two(Scheme& scheme, const Bits& part, const Bits& whole, const Bits& most, int fraction,
                     int ring) {
  const auto build = [fraction](Circuit& circuit, const Wires& bits) {
    const std::size_t width = (bits.size() - kExponentFraction) / 2;
    Wires gap = difference(circuit, from(bits, kExponentFraction + width),
                           exact::part(bits, kExponentFraction, width));
    gap.pop_back();

    // The weight is the table's entry halved `gap` times, which leaves nothing after `steps` − 1.
    const std::size_t steps = fraction + 2;
    const std::size_t low = index_bits(steps);
    gap.resize(std::max(width, low));
    const Wires places =
        exact::part(one_hot(circuit, exact::part(gap, 0, low), none_set(circuit, from(gap, low))), 0, steps);
    const Wires entry =
        look_up(circuit, exact::part(bits, 0, kExponentFraction), kPowerFraction + 1, [](Word index) {
          return static_cast<Word>(to_fixed(
              std::exp2(from_fixed(static_cast<std::int64_t>(index), kExponentFraction)), kPowerFraction));
        });
    return shifted_by(circuit, entry, {places.rbegin(), places.rend()}, kPowerFraction, steps);
  };
  // The first plane is the half of a unit, which rounds up.
  Integers weights = {1};
  for (int place = 0; place <= fraction; ++place) weights.push_back(std::int64_t{1} << place);
  return scheme.compose(scheme.evaluate({concat("power ", fraction), build}, {part, whole, most}), weights,
                        ring);
}

int Inverse::fraction() const {
  return table_fraction(*this) + halvings(*this, width - 1);
}

Number invert(Scheme& scheme, const Number& x, const Inverse& inverse, int ring) {
  return compose_unsigned(scheme, scheme.split(x, {.width = inverse.width}, inverse_bits(inverse)).bits,
                          ring);
}

Bits not_negative(Scheme& scheme, const Number& x, int bits) {
  const Function top = {"top", [](Circuit&, const Wires& wires) { return Wires{wires.back()}; }};
  return split_rounded(scheme, {x, {bits, 0}}, {bits, 0}, 0, top).bits;
}

Number select(Scheme& scheme, const Bits& condition, const Number& x, int ring) {
  return scheme.product(
      repeat_each(scheme, compose_unsigned(scheme, condition, ring), x.size() / condition.count), x, ring);
}

Number repeat_each(Scheme& scheme, const Number& x, std::size_t times) {
  return times == 1 ? x : scheme.gather(x, {{x.size(), 1}, {times, 0}});
}

}  // namespace tercet::exact
