#include "protocols/exact/maths/attention.h"

#include <algorithm>

#include "core/fixed_point.h"
#include "protocols/exact/gates.h"
#include "protocols/exact/maths/functions.h"
#include "protocols/exact/maths/ranking.h"

namespace tercet::exact {
namespace {

/// For a mean over up to `count` values, with weights below 2 whose sum is at least 1.
struct MeanPlan {
  MeanPlan(std::size_t count, int weight_fraction, const Format& values, const Format& output)
      : total{values.integer_bits() + index_bits(count) + output.fraction + 4, output.fraction + 2},
        exact_total(before_rounding(total, weight_fraction + values.fraction)),
        inverse{.least_log2 = weight_fraction, .width = weight_fraction + 1 + index_bits(count)},
        product(before_rounding(output, total.fraction + inverse.fraction() - weight_fraction)),
        output(output),
        ring(std::max(exact_total.bits + 1, inverse.width)) {}

  Format total;
  Format exact_total;
  Inverse inverse;
  Format product;
  Format output;
  int ring;  // Of the weights and the values.
};

/// The division comes last, once for each output.
Number weighted_mean(Scheme& scheme, const Number& weight_sums, const std::function<Number()>& mix,
                     const MeanPlan& plan, int ring) {
  const int product_ring = plan.product.bits + 1;
  Number reciprocals;
  Number totals;
  scheme.together({[&] { reciprocals = invert(scheme, weight_sums, plan.inverse, product_ring); },
                   [&] {
                     totals = round(scheme, {mix(), plan.exact_total}, plan.total, product_ring).number;
                   }});
  const Number factors = repeat_each(scheme, reciprocals, totals.size() / reciprocals.size());
  return round(scheme, {scheme.product(totals, factors, product_ring), plan.product}, plan.output, ring)
      .number;
}

MeanPlan mean_plan(const AttentionFormats& formats, std::size_t keys) {
  return {keys, formats.weights.fraction, formats.value, formats.output};
}

Format exact_scores(const AttentionFormats& formats) {
  return before_rounding(formats.scores, formats.query.fraction + formats.key.fraction);
}

/// 2^(score − most), where `most` is the whole part of the run's largest score.
Number softmax_weights(Scheme& scheme, const Number& scores, const Runs& runs, const Bits& padding,
                       const AttentionFormats& formats, int ring) {
  const Bits digits = split_rounded(scheme, {scores, exact_scores(formats)},
                                    before_rounding(formats.scores, kExponentFraction), 0, same_bits())
                          .bits;
  // A real key's score gains a top bit, which with kScoreMargin puts it beyond the reach of any other.
  const Function raise = {"raise", [](Circuit&, const Wires& bits) {
                            return joined(part(bits, 0, bits.size() - 1), {~bits.back()});
                          }};
  const Bits whole =
      scheme.evaluate(raise, {digits.slice(kExponentFraction, digits.planes() - kExponentFraction), padding});
  return powers_of_two(scheme, digits.slice(0, kExponentFraction), whole,
                       scheme.take(largest(scheme, whole, runs), runs.owners()), formats.weights.fraction,
                       ring);
}

/// Where the scores that count lie among all the groups' products, and their keys among all their padding.
struct Layout {
  explicit Layout(std::span<const Heads> groups) {
    std::size_t bits = 0;
    for (const Heads& group : groups) {
      for (std::size_t row = 0; row < group.shape.batch * group.shape.rows; ++row) {
        runs.append(group.seen(row % group.shape.rows));
        for (std::size_t key = 0; key < runs.length(runs.count() - 1); ++key) {
          scores.push_back(products + key);
          const Word at = group.padding_at(row / group.shape.rows, key);
          padding.push_back(at == kNowhere ? at : bits + at);
        }
        products += group.shape.columns;
      }
      bits += 64 * group.padding.words();
    }
  }

  /// The other way round.
  [[nodiscard]] Indices of_products() const {
    Indices sources(products, kNowhere);
    for (std::size_t i = 0; i < scores.size(); ++i) sources[scores[i]] = i;
    return sources;
  }

  Runs runs;
  Indices scores;
  Indices padding;
  std::size_t products = 0;
};

/// The groups' results side by side, and then joined.
Number for_groups(Scheme& scheme, std::size_t count, const std::function<Number(std::size_t)>& function) {
  std::vector<Number> results(count);
  Strands strands;
  for (std::size_t i = 0; i < count; ++i) strands.emplace_back([&, i] { results[i] = function(i); });
  scheme.together(strands);
  return scheme.join(results);
}

}  // namespace

std::array<Number, 3> round_for_attention(Scheme& scheme, const std::array<Fixed, 3>& inputs,
                                          const AttentionFormats& formats, std::size_t most_keys) {
  const int ring = exact_scores(formats).bits;
  std::array<Number, 3> rounded;
  side_by_side(scheme, inputs[0].size() + inputs[1].size() + inputs[2].size(),
               {[&] { rounded[0] = round(scheme, inputs[0], formats.query, ring).number; },
                [&] { rounded[1] = round(scheme, inputs[1], formats.key, ring).number; },
                [&] {
                  rounded[2] =
                      round(scheme, inputs[2], formats.value, mean_plan(formats, most_keys).ring).number;
                }});
  return rounded;
}

Number attend(Scheme& scheme, std::span<const Heads> groups, const AttentionFormats& formats, int ring) {
  const Layout layout(groups);
  const Runs& runs = layout.runs;
  const MeanPlan plan = mean_plan(formats, runs.longest());
  const bool sees_all = layout.products == runs.elements();
  Number scores = for_groups(scheme, groups.size(), [&](std::size_t i) {
    const Heads& group = groups[i];
    const Number products =
        scheme.multiply(group.queries, group.keys, group.shape, exact_scores(formats).bits);
    return group.bias.size() == 0 ? products : scheme.add(products, group.bias, each_row(group.bias.size()));
  });
  if (!sees_all) scores = scheme.take(scores, layout.scores);

  std::vector<Parts> planes;
  Runs products;
  for (const Heads& group : groups) {
    planes.push_back(group.padding.parts);
    products.append(group.shape.batch * group.shape.rows * group.shape.columns);
  }
  Bits padding = {join(scheme.device(), planes)};
  padding.count = 64 * padding.parts.size();
  const Number weights =
      in_tiles(scheme, runs.count(), runs.longest(), [&](std::size_t first, std::size_t count) {
        Runs some;
        for (std::size_t run = first; run < first + count; ++run) some.append(runs.length(run));
        const auto keys = std::span(layout.padding).subspan(runs.starts()[first], some.elements());
        return softmax_weights(scheme, scores.slice(runs.starts()[first], some.elements()), some,
                               scheme.take(padding, {keys.begin(), keys.end()}), formats, plan.ring);
      });
  scheme.settle();

  const Number spread = sees_all ? weights : scheme.take(weights, layout.of_products());
  const auto mix = [&](std::size_t i) {
    const auto [heads, queries, keys, width] = groups[i].shape;
    return scheme.multiply(spread.slice(products.starts()[i], products.length(i)), groups[i].values,
                           {heads, queries, width, keys}, plan.ring);
  };
  return weighted_mean(
      scheme, scheme.sums(weights, runs), [&] { return for_groups(scheme, groups.size(), mix); }, plan, ring);
}

Number mean(Scheme& scheme, const Fixed& x, const Bits& padding, std::size_t tokens, const Format& output,
            int ring) {
  const MeanPlan plan(tokens, 0, x.format, output);
  const std::size_t records = padding.count / tokens;
  const std::size_t width = x.size() / padding.count;
  const Number weights = scheme.affine(compose_unsigned(scheme, padding, plan.ring), -1, 1);
  const Number columns =
      scheme.gather(widen(scheme, x, plan.ring), {{records, tokens * width}, {width, 1}, {tokens, width}});
  return weighted_mean(
      scheme, scheme.sums(weights, Runs(records, tokens)),
      [&] {
        return scheme.multiply(weights, columns, {records, 1, width, tokens}, plan.ring);
      },
      plan, ring);
}

}  // namespace tercet::exact
