#include "privacy/exact/bounding.h"

#include <numbers>

#include "core/error.h"
#include "core/fixed_point.h"
#include "protocols/exact/gates.h"
#include "protocols/exact/maths/inputs.h"
#include "protocols/exact/maths/norm.h"

namespace tercet::privacy {
namespace {

using namespace exact;

/// Whether each token is among the first `repeats` of its record that have its id.
Bits is_fresh(Scheme& scheme, const Bits& ids, std::size_t tokens, std::int64_t repeats, int count_bits) {
  Indices earlier;
  Runs pairs;
  for (std::size_t token = 0; token < ids.count; ++token) {
    pairs.append(token % tokens + 1);
    for (std::size_t other = token - token % tokens; other <= token; ++other) earlier.push_back(other);
  }
  const Function equal = {"equal", [](Circuit& circuit, const Wires& bits) {
                            Wires differing = from(bits, bits.size() / 2);
                            for (std::size_t i = 0; i < differing.size(); ++i) differing[i] ^= bits[i];
                            return Wires{none_set(circuit, differing)};
                          }};
  const Bits same = scheme.evaluate(equal, {scheme.take(ids, pairs.owners()), scheme.take(ids, earlier)});
  const Number seen = scheme.sums(compose_unsigned(scheme, same, count_bits), pairs);
  return not_negative(scheme, scheme.affine(seen, -1, repeats), count_bits);
}

}  // namespace

Fixed map_and_clip(Scheme& scheme, const Fixed& vectors, const ClipPlan& plan) {
  const auto known = [&](const std::vector<Word>& words) {
    return scheme.known(Integers(words.begin(), words.end()));
  };
  const Format format = mapped_format(plan);
  const Number mapped =
      scheme.add(scheme.multiply(vectors.number, known(plan.matrix),
                                 {1, vectors.size() / plan.inputs, plan.outputs, plan.inputs}, kReleaseRing),
                 known(plan.offset), each_row(plan.outputs));
  const Number rows =
      round(scheme, {mapped, before_rounding(format, vectors.format.fraction + plan.matrix_fraction)}, format,
            kReleaseRing)
          .number;

  // A block's factor is 1 / sqrt(max(1, its squared length)).
  const Inverse inverse = {.square_root = true,
                           .numerator = plan.margin,
                           .least_log2 = 2 * format.fraction,
                           .width = 2 * (format.bits - 1)};
  const std::int64_t one = std::int64_t{1} << inverse.least_log2;
  const Number excess = scheme.affine(scheme.dots(rows, rows, plan.block_width(), kReleaseRing), 1, -one);
  const Number squares = scheme.affine(
      select(scheme, not_negative(scheme, excess, inverse.width + 1), excess, kReleaseRing), 1, one);
  Integers radii;
  for (const std::int64_t radius : plan.radii) radii.push_back(radius >> kRadiusShift);
  const Number scales =
      scheme.times(invert(scheme, squares, inverse, kReleaseRing), radii, each_row(radii.size()));
  return {scheme.product(rows, repeat_each(scheme, scales, plan.block_width()), kReleaseRing),
          before_rounding(kGridFormat, inverse.fraction() + kGridFraction - kRadiusShift)};
}

Number likeness(Scheme& scheme, const Fixed& vectors, const Number& query, const ReleasePlan& plan) {
  const std::size_t width = plan.source().width;
  const std::size_t count = vectors.size() / width;
  const Number units =
      norm(scheme, {scheme.join(std::array{vectors.number, query}), vectors.format}, width,
           {.epsilon = 0, .length = 1}, fit_norm(vectors.format, width, kUnitFormat), kReleaseRing);
  const Number cosines = scheme.multiply(units.slice(0, vectors.size()), units.slice(vectors.size(), width),
                                         {1, count, 1, width}, kReleaseRing);

  const int fraction = 2 * kUnitFormat.fraction;
  const Number distances =
      scheme.affine(scheme.affine(cosines, 1, -to_fixed(plan.query().saturation, fraction)),
                    to_fixed(-std::numbers::log2e / plan.query().temperature, kFactorFraction));
  const Number shortfalls =
      activate(scheme, {distances, before_rounding(kExponentFormat, fraction + kFactorFraction)},
               Activation::relu, kExponentFormat, kReleaseRing);
  const Format exponent = before_rounding(kExponentFormat, kExponentFraction);
  const Bits digits =
      split_rounded(scheme, {scheme.affine(shortfalls, -1, -kExponentMargin), kExponentFormat}, exponent, 0,
                    same_bits())
          .bits;
  const int whole_bits = exponent.bits - kExponentFraction;
  return powers_of_two(scheme, digits.slice(0, kExponentFraction),
                       digits.slice(kExponentFraction, whole_bits),
                       scheme.known_bits(Indices(count, Word{1} << (whole_bits - 1)), whole_bits),
                       kGridFraction, kReleaseRing);
}

Number zero_if_long(Scheme& scheme, const Fixed& rows, const Format& format, std::size_t width,
                    std::span<const std::int64_t> radii) {
  const int room_bits = 2 * format.bits + index_bits(width);
  ensure(room_bits <= kReleaseRing, "the squares of these rows might wrap");
  Integers limits;
  for (const std::int64_t radius : radii) {
    ensure(radius > 0 && radius >> format.bits == 0, "a radius does not fit its format");
    limits.push_back(radius * radius);
  }
  // Made anew from its bits, a value fits its format whatever it was before.
  const Number bounded = in_tiles(scheme, rows.size(), 1, [&](std::size_t first, std::size_t count) {
    const Bits bits = split_rounded(scheme, rows.slice(first, count), format, 0, same_bits()).bits;
    return scheme.affine(compose_unsigned(scheme, bits, kReleaseRing), 1,
                         -(std::int64_t{1} << (format.bits - 1)));
  });
  const Number room = scheme.add(scheme.affine(scheme.dots(bounded, bounded, width, kReleaseRing), -1),
                                 scheme.known(limits), each_row(limits.size()));
  return select(scheme, not_negative(scheme, room, room_bits), bounded, kReleaseRing);
}

Number count_terms(Scheme& scheme, const Number& ids, const Number& lengths, const ReleasePlan& plan,
                   std::size_t groups) {
  const std::size_t tokens = plan.source().tokens;
  const std::size_t vocabulary = plan.source().vocabulary;
  const std::int64_t cap = std::min<std::int64_t>(plan.query().term_cap, static_cast<std::int64_t>(tokens));
  const int count_bits = index_bits(tokens) + 2;
  const Bits id_bits = read_low_bits(scheme, ids, index_bits(vocabulary + 1));
  const Bits fresh =
      is_fresh(scheme, id_bits, tokens, std::min<std::int64_t>(plan.query().term_repeats, cap), count_bits);
  const Number so_far =
      scheme.running_sums(compose_unsigned(scheme, fresh, count_bits), Runs(lengths.size(), tokens));
  const Bits within = not_negative(scheme, scheme.affine(so_far, -1, cap), count_bits);

  // A token that is not counted gets an id of all ones, which is beyond the vocabulary.
  const Function counted = {"counted", [](Circuit& circuit, const Wires& bits) {
                              const Wire counts = circuit.both(circuit.both(bits[0], bits[1]), ~bits[2]);
                              return flipped(only_if(circuit, counts, flipped(from(bits, 3))));
                            }};
  return one_hots(scheme,
                  scheme.evaluate(counted, {fresh, within, padding_after(scheme, lengths, tokens), id_bits}),
                  vocabulary, kReleaseRing - kGridFraction, ids.size() / groups);
}

Number randomise(Scheme& scheme, const Number& truths, const Number& coins, const ReleasePlan& plan) {
  const std::size_t labels = plan.source().width;
  constexpr int kGapBits = kCoinBits + 2;
  Integers ends(labels);
  for (std::size_t label = 0; label < labels; ++label)
    ends[label] = static_cast<std::int64_t>((label + 1) * plan.forcing());
  const Number uniform = compose_unsigned(scheme, read_low_bits(scheme, coins, kCoinBits), kGapBits);
  const Number gaps =
      scheme.add(repeat_each(scheme, uniform, labels), scheme.known(ends), each_row(labels), -1);

  // The coin is past the end of as many labels' values as the label that it forces, or past them all.
  const Number past = compose_unsigned(scheme, not_negative(scheme, gaps, kGapBits), kReleaseRing);
  const Number is_free =
      scheme.gather(past.slice(labels - 1, past.size() - labels + 1), {{truths.size(), labels}});
  return scheme.add(
      scheme.sums(past, Runs(truths.size(), labels)),
      scheme.product(is_free, scheme.affine(truths, 1, -static_cast<std::int64_t>(labels)), kReleaseRing));
}

}  // namespace tercet::privacy
