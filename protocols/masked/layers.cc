#include "protocols/masked/layers.h"

#include <algorithm>
#include <cmath>

#include "core/fixed_point.h"
#include "protocols/masked/conversions.h"
#include "protocols/masked/functions.h"
#include "protocols/numerics.h"

namespace tercet::masked {
namespace {

/// The ring in which a value of `format` can be had at `fraction` bits, with its spare bit.
int ring_at(const Format& format, int fraction) {
  return narrow_ring(format) - format.fraction + fraction;
}

/// The formats of a weighted mean over `count` values. The division comes last, once for each output.
struct Mean {
  Mean(std::size_t count, const Format& weights, int least_sum_log2, const Format& values,
       const Format& output)
      : total{output.bits + weights.integer_bits() + index_bits(count) + 2, output.fraction + 2},
        inverse{.fraction = weights.fraction,
                .least_log2 = weights.fraction + least_sum_log2,
                .most_log2 = weights.bits - 1 + index_bits(count)},
        input_ring(std::max(ring_at(total, weights.fraction + values.fraction), inverse.input_ring())),
        output(output) {}

  Format total;  // Of the weighted sum.
  Inverse inverse;
  int input_ring;  // That the weights and values need.
  Format output;
};

/// `weights` is [batch, rows, count] and `values` is packed from [batch, width, count].
Masked weighted_mean(Session& session, const Operand& weights, const PackedMatrix& values, int value_fraction,
                     const Mean& mean) {
  const Local local = session.local();
  const Terms totals = local.multiply(weights, values, value_fraction);
  const Operand sums = local.row_sums(weights, values.shape.depth);
  const int ring = ring_at(mean.output, mean.total.fraction + mean.inverse.result_fraction());
  Operand numerators;
  Operand reciprocals;
  session.together([&] {
    numerators = to_operand(session, totals, mean.total, ring);
    reciprocals = invert(session, as_terms(sums), mean.inverse, ring);
  });
  return narrow(session, local.multiply(numerators, reciprocals, each_column(values.shape.rows)),
                mean.output.fraction, narrow_ring(mean.output));
}

}  // namespace

Operand norm(Session& session, const Terms& x, std::size_t width, const NormOptions& options,
             const NormFormats& formats) {
  const double floor = norm_floor(formats.squares, width, options.epsilon);
  const Inverse inverse = {.square_root = true,
                           .factor = options.length,
                           .fraction = formats.squares.fraction,
                           .addend = static_cast<Word>(floor),
                           .least_log2 = std::ilogb(floor),
                           .most_log2 = formats.squares.bits - 1};
  const int product_ring = ring_at(formats.output, formats.input.fraction + inverse.result_fraction());
  const Operand rows = to_operand(session, x, formats.input, std::max(inverse.input_ring(), product_ring));
  const Operand factors = invert(session, session.local().row_dots(rows, rows, width), inverse, product_ring);
  return rescale(session, session.local().multiply(rows, factors, each_column(width)), formats.output,
                 kFullRing);
}

Masked attention(Session& session, const Terms& q, const Terms& k, const Terms& v, const Operand& present,
                 const AttentionShape& shape, const AttentionFormats& formats) {
  const auto [records, heads, queries, keys, head_width] = shape;
  const std::size_t width = heads * head_width;
  const Local local = session.local();
  const Mean mean(keys, formats.weights, -2, formats.value, formats.output);
  // Real keys' scores are raised by the whole range of a score, and differences double that again.
  const int score_ring = formats.scores.bits + 2;
  const int product_ring =
      score_ring - formats.scores.fraction + formats.query.fraction + formats.key.fraction;

  Operand query;
  Operand key;
  Operand value;
  session.together([&] {
    query = to_operand(session, q, formats.query, product_ring);
    key = to_operand(session, k, formats.key, product_ring);
    value = to_operand(session, v, formats.value, mean.input_ring);
  });
  const auto by_head = [&](const Operand& x, std::size_t tokens) {
    return local.gather(x,
                        {{records, tokens * width}, {heads, head_width}, {tokens, width}, {head_width, 1}});
  };
  const Terms products =
      local.multiply(by_head(query, queries),
                     local.pack(by_head(key, keys), {records * heads, keys, head_width}), key.fraction);
  const Terms raise = as_terms(present).scaled_up(formats.scores.integer_bits() + 1);
  const Broadcast each_key = {static_cast<std::uint32_t>(heads * queries * keys),
                              static_cast<std::uint32_t>(keys)};
  const Masked scores =
      narrow(session, local.add(products, raise, each_key), formats.scores.fraction, score_ring);

  const Operand weights =
      exponential(session, scores, row_max(session, scores, keys), formats.weights, mean.input_ring);
  const Operand columns = local.gather(value, {{records, keys * width}, {width, 1}, {keys, width}});
  const Masked context = weighted_mean(
      session, weights, local.pack(columns, {records * heads, head_width, keys}), value.fraction, mean);
  return local.gather(
      context,
      {{records, queries * width}, {queries, head_width}, {heads, queries * head_width}, {head_width, 1}});
}

Masked mean(Session& session, const Terms& x, const Operand& present, const Shape& shape, const Format& input,
            const Format& output) {
  const auto [records, tokens, width] = shape;
  const Local local = session.local();
  const Mean formats(tokens, {.bits = 2, .fraction = 0}, 0, input, output);
  const Operand rows = to_operand(session, x, input, formats.input_ring);
  const Operand columns = local.gather(rows, {{records, tokens * width}, {width, 1}, {tokens, width}});
  return weighted_mean(session, present, local.pack(columns, {records, width, tokens}), rows.fraction,
                       formats);
}

}  // namespace tercet::masked
