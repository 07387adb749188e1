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

struct NormRings {
  NormRings(std::size_t width, const NormOptions& options, const NormFormats& formats) {
    const double floor = norm_floor(formats.squares, width, options.epsilon);
    inverse = {.square_root = true,
               .factor = options.length,
               .fraction = formats.squares.fraction,
               .addend = static_cast<Word>(floor),
               .least_log2 = std::ilogb(floor),
               .most_log2 = formats.squares.bits - 1};
    product = ring_at(formats.output, formats.input.fraction + inverse.result_fraction());
    input = std::max(inverse.input_ring(), product);
  }

  Inverse inverse;
  int product = 0;  // Of the rows and their factors.
  int input = 0;
};

/// For a weighted mean over `count` values. The division comes last, once for each output.
struct MeanRings {
  MeanRings(std::size_t count, const Format& weights, int least_sum_log2, const Format& values,
            const Format& output)
      : total{output.bits + weights.integer_bits() + index_bits(count) + 2, output.fraction + 2},
        output(output),
        inverse{.fraction = weights.fraction,
                .least_log2 = weights.fraction + least_sum_log2,
                .most_log2 = weights.bits - 1 + index_bits(count)},
        input(std::max(ring_at(total, weights.fraction + values.fraction), inverse.input_ring())),
        product(ring_at(output, total.fraction + inverse.result_fraction())) {}

  Format total;  // Of the weighted sum.
  Format output;
  Inverse inverse;
  int input;    // Of the weights and values.
  int product;  // Of the totals and reciprocals.
};

struct AttentionRings {
  AttentionRings(std::size_t keys, const AttentionFormats& formats)
      // Real keys' scores are raised by the whole range of a score, and differences double that again.
      : scores(formats.scores.bits + 2),
        product(scores - formats.scores.fraction + formats.query.fraction + formats.key.fraction),
        mean(keys, formats.weights, -2, formats.value, formats.output) {}

  int scores;
  int product;  // Of the queries and keys.
  MeanRings mean;
};

MeanRings pooling_rings(std::size_t tokens, const Format& input, const Format& output) {
  return {tokens, {.bits = 2, .fraction = 0}, 0, input, output};
}

/// `values` has `shape`, and `weights` is [records, heads, rows, tokens]. Gives [records, heads, rows, a
/// head's width].
Masked weighted_mean(Session& session, const Operand& weights, const Operand& values, const Shape& shape,
                     std::size_t heads, const MeanRings& rings) {
  const auto [records, count, width] = shape;
  const Local local = session.local();
  const Operand columns = local.gather(values, {{records, count * width}, {width, 1}, {count, width}});
  const Terms totals =
      local.multiply(weights, local.pack(columns, {records * heads, width / heads, count}), values.fraction);
  const Operand sums = local.row_sums(weights, count);
  Operand numerators;
  Operand reciprocals;
  session.together([&] {
    numerators = rescale(session, totals, rings.total, rings.product);
    reciprocals = invert(session, as_terms(sums), rings.inverse, rings.product);
  });
  return narrow(session, local.multiply(numerators, reciprocals, each_column(width / heads)),
                rings.output.fraction, narrow_ring(rings.output));
}

/// For one row of weights.
Cost weighted_mean_cost(std::size_t width, const MeanRings& rings) {
  const Cost each = rescale_cost(narrow_ring(rings.total), rings.product).overlapped() +
                    narrow_cost(narrow_ring(rings.output));
  return invert_cost(rings.inverse, rings.product) + each * width;
}

}  // namespace

Operand norm(Session& session, const Terms& x, std::size_t width, const NormOptions& options,
             const NormFormats& formats) {
  const NormRings rings(width, options, formats);
  const Local local = session.local();
  const Operand rows = rescale(session, x, formats.input, rings.input);
  const Operand factors = invert(session, local.row_dots(rows, rows, width), rings.inverse, rings.product);
  return rescale(session, local.multiply(rows, factors, each_column(width)), formats.output, kFullRing);
}

Cost norm_cost(std::size_t width, const NormOptions& options, const NormFormats& formats) {
  const NormRings rings(width, options, formats);
  const Cost each = rescale_cost(narrow_ring(formats.input), rings.input) +
                    rescale_cost(narrow_ring(formats.output), kFullRing);
  return each * width + invert_cost(rings.inverse, rings.product);
}

Masked attention(Session& session, const Terms& q, const Terms& k, const Terms& v, const Operand& present,
                 const AttentionShape& shape, const AttentionFormats& formats) {
  const std::size_t records = shape.records;
  const std::size_t heads = shape.heads;
  const std::size_t queries = shape.queries;
  const std::size_t keys = shape.keys;
  const std::size_t head_width = shape.head_width;
  const std::size_t width = heads * head_width;
  const AttentionRings rings(keys, formats);
  const Local local = session.local();

  Operand query;
  Operand key;
  Operand value;
  session.together([&] {
    query = to_operand(session, q, formats.query, rings.product);
    key = to_operand(session, k, formats.key, rings.product);
    value = to_operand(session, v, formats.value, rings.mean.input);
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
      narrow(session, local.add(products, raise, each_key), formats.scores.fraction, rings.scores);

  const Operand weights =
      exponential(session, scores, row_max(session, scores, keys), formats.weights, rings.mean.input);
  const Masked context = weighted_mean(session, weights, value, {records, keys, width}, heads, rings.mean);
  return local.gather(
      context,
      {{records, queries * width}, {queries, head_width}, {heads, queries * head_width}, {head_width, 1}});
}

Cost attention_cost(const AttentionShape& shape, const AttentionFormats& formats) {
  const AttentionRings rings(shape.keys, formats);
  const Cost query = refresh_cost(rings.product) * shape.head_width;
  const Cost key =
      (refresh_cost(rings.product) + refresh_cost(rings.mean.input)).overlapped() * shape.head_width;
  const Cost score =
      narrow_cost(rings.scores) + exponential_cost(rings.scores, formats.weights, rings.mean.input);
  const Cost row = query + score * shape.keys +
                   row_max_cost(shape.keys, rings.scores - formats.scores.fraction) +
                   weighted_mean_cost(shape.head_width, rings.mean);
  return (row * shape.queries + key * shape.keys) * (shape.records * shape.heads);
}

Masked mean(Session& session, const Operand& x, const Operand& present, const Shape& shape,
            const Format& input, const Format& output) {
  return weighted_mean(session, present, x, shape, 1, pooling_rings(shape.tokens, input, output));
}

Cost mean_cost(const Shape& shape, const Format& input, const Format& output) {
  return weighted_mean_cost(shape.width, pooling_rings(shape.tokens, input, output)) * shape.records;
}

}  // namespace tercet::masked
