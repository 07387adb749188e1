#include "protocols/masked/attention.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "core/fixed_point.h"
#include "protocols/masked/comparisons.h"
#include "protocols/masked/conversions.h"
#include "protocols/masked/functions.h"
#include "protocols/masked/products.h"
#include "protocols/numerics.h"

namespace tercet::masked {
namespace {

/// For a weighted mean over `count` values. The division comes last, once for each output.
struct MeanRings {
  MeanRings(std::size_t count, const Format& weights, const Inverse& inverse, const Format& values,
            const Format& output, Need need)
      : inverse(inverse),
        totals{{output.bits + weights.integer_bits() + index_bits(count) + 2, output.fraction + 2},
               inverse.result_fraction(),
               target_for(output, need)},
        input(ring_at(totals.format, weights.fraction + values.fraction)) {}

  Inverse inverse;  // Of the weights' sum.
  Scaling totals;   // The weighted sums.
  int input;        // Of the weights and values.
};

/// A row's largest weight is between 1/2 and 2, and each errs by a few units.
Inverse weights_inverse(std::size_t keys, int fraction) {
  const auto count = static_cast<double>(keys);
  return {.fraction = fraction,
          .least = std::ldexp(0.499, fraction) - kWeightError * count,
          .most = (std::ldexp(2.001, fraction) + kWeightError) * count};
}

struct AttentionRings {
  AttentionRings(std::size_t keys, const AttentionFormats& formats, Need need = {})
      // Real keys' scores are raised by the whole range of a score, and differences double that again.
      : scores(formats.scores.bits + 2),
        product(scores - formats.scores.fraction + formats.query.fraction + formats.key.fraction),
        mean(keys, formats.weights, weights_inverse(keys, formats.weights.fraction), formats.value,
             formats.output, need),
        // More fraction bits mean a longer context, in which smaller weights add up.
        exponential{formats.weights.fraction, formats.weights.fraction + 3,
                    formats.weights.fraction > 15 ? 30 : 15} {}

  int scores;
  int product;  // Of the queries and keys.
  MeanRings mean;
  Exponential exponential;
};

MeanRings pooling_rings(std::size_t tokens, const Format& input, const Format& output, Need need) {
  return {
      tokens, {.bits = 2, .fraction = 0}, {.least = 1, .most = static_cast<double>(tokens)}, input, output,
      need};
}

/// `values` has `shape`, and the weights are [records, rows, heads, tokens].
Terms mix_dense(Local local, const Operand& weights, const Operand& values, const Shape& shape,
                std::size_t heads) {
  const auto [records, count, width] = shape;
  const PackedMatrix columns =
      local.pack(values, {records * heads, width / heads, count}, {.heads = heads, .transposed = true});
  return local.multiply(weights, columns, values.fraction, {.heads = heads});
}

/// `mix` gives, for each row of weights, the sum of its values times those weights.
Terms weighted_mean(Session& session, const Terms& weights, const Rows& rows,
                    const std::function<Terms()>& mix, const MeanRings& rings) {
  Scalable totals;
  RowFactors reciprocals;
  session.together({[&] {
                      reciprocals =
                          invert_sums(session, {weights}, rows, rings.inverse, rings.totals.factor_ring());
                    },
                    [&] { totals = open_for_scaling(session, mix(), rings.totals); }});
  return scale(session, totals, reciprocals, rings.totals);
}

/// For one row, where mixing takes at most a round.
Cost weighted_mean_cost(std::size_t width, const MeanRings& rings) {
  return invert_cost(rings.inverse, rings.totals.factor_ring()) +
         (open_for_scaling_cost(rings.totals).overlapped() + scale_cost(rings.totals)) * width;
}

/// What differs between an encoder's attention and a decoder's.
struct Attender {
  Rows rows;
  std::size_t rows_of_one = 0;  // The most that one record or sequence has, so that a batch takes its rounds.
  std::size_t most_keys = 0;    // That the values will ever be mixed over.
  std::function<Terms(const Operand& query, const Operand& key)> products;  // With those of real keys raised.
  std::function<Terms(const Operand& weights, const Operand& value)> mix;
};

Terms attend(Session& session, const Terms& q, const Terms& k, const Terms& v, const Attender& attender,
             const AttentionFormats& formats, Need need) {
  const Rows& rows = attender.rows;
  const AttentionRings rings(rows.longest(), formats, need);
  Operand query;
  Operand key;
  Operand value;
  Masked scores;
  // The values need the widest ring, which may take a second round, but are not read until later.
  session.together(
      {[&] {
         value =
             to_operand(session, v, formats.value, AttentionRings(attender.most_keys, formats).mean.input);
       },
       [&] {
         session.together({[&] { query = to_operand(session, q, formats.query, rings.product); },
                           [&] { key = to_operand(session, k, formats.key, rings.product); }});
         scores = narrow(session, attender.products(query, key), formats.scores.fraction, rings.scores);
       }});
  // Each of these tensors has a word for every score, so each is let go as soon as it has been read.
  query = key = {};
  scores =
      subtract_per_row(session.local(), scores, rows,
                       row_max(session, scores, rows, round_worth(session.link()) / attender.rows_of_one));
  const Pair weights = lift(session, exponential(session, scores, rings.exponential), rings.exponential.ring,
                            -(std::int64_t{1} << formats.weights.fraction), rings.mean.input);
  scores = {};
  return weighted_mean(
      session, as_terms(weights), rows, [&] { return attender.mix(refresh(session, weights), value); },
      rings.mean);
}

/// For one row, with its query's refresh.
Cost attend_cost(std::size_t keys, std::size_t longest, std::size_t head_width,
                 const AttentionFormats& formats, std::size_t round_worth, Need need) {
  const AttentionRings rings(longest, formats, need);
  const Cost score = narrow_cost(rings.scores) + exponential_cost(rings.scores, rings.exponential) +
                     lift_cost(rings.exponential.ring, rings.mean.input) +
                     pair_refresh_cost(rings.mean.input).overlapped();
  return refresh_cost(rings.product) * head_width + score * keys +
         largest_cost(keys, longest, rings.scores - formats.scores.fraction, {.round_worth = round_worth}) +
         weighted_mean_cost(head_width, rings.mean);
}

/// For one element of a key, and one of a value.
Cost key_and_value_cost(std::size_t keys, const AttentionFormats& formats) {
  const AttentionRings rings(keys, formats);
  return (refresh_cost(rings.product) + refresh_cost(rings.mean.input)).overlapped();
}

int raise_log2(const AttentionFormats& formats) {
  return formats.scores.integer_bits() + 1;
}

}  // namespace

Terms attention(Session& session, const Terms& q, const Terms& k, const Terms& v, const Operand& present,
                const AttentionShape& shape, const AttentionFormats& formats, Need need,
                const Operand& bias) {
  const std::size_t records = shape.records;
  const std::size_t heads = shape.heads;
  const std::size_t queries = shape.queries;
  const std::size_t keys = shape.keys;
  const std::size_t head_width = shape.head_width;
  const std::size_t width = heads * head_width;
  const Local local = session.local();

  // The scores are [records, queries, heads, keys], so nothing is rearranged on the way in or out.
  const auto products = [&](const Operand& query, const Operand& key) {
    const Terms scores =
        local.multiply(query, local.pack(key, {records * heads, keys, head_width}, {.heads = heads}),
                       key.fraction, {heads, present, raise_log2(formats)});
    return bias.size() == 0 ? scores : local.add(scores, as_terms(bias), each_row(bias.size()));
  };
  const auto mix = [&](const Operand& weights, const Operand& value) {
    return mix_dense(local, weights, value, {records, keys, width}, heads);
  };
  return attend(session, q, k, v,
                {Rows(records * heads * queries, keys), heads * queries, keys, products, mix}, formats, need);
}

Cost attention_cost(const AttentionShape& shape, const AttentionFormats& formats, Need need, LinkKind link) {
  const Cost head = attend_cost(shape.keys, shape.keys, shape.head_width, formats,
                                round_worth(link) / (shape.heads * shape.queries), need) *
                        shape.queries +
                    key_and_value_cost(shape.keys, formats) * (shape.keys * shape.head_width);
  return head * (shape.records * shape.heads);
}

Terms causal_attention(Session& session, const Terms& q, const Terms& k, const Terms& v,
                       const PagedLayer& cache, const AttentionFormats& formats, Need need) {
  const Places& places = session.places();
  const auto products = [&](const Operand& query, const Operand& key) {
    return places.from_device(
        cache.scores(places.on_device(query), places.on_device(key), raise_log2(formats)));
  };
  const auto mix = [&](const Operand& weights, const Operand& value) {
    return places.from_device(cache.mix(places.on_device(weights), places.on_device(value)));
  };
  const Rows rows = places.on_host() ? cache.rows().grouped(session.device(), 1) : cache.rows();
  // A later step may read these values beside a longer sequence than any here.
  return attend(session, q, k, v, {rows, cache.most_rows_of_one(), cache.shape().most_slots, products, mix},
                formats, need);
}

Cost causal_attention_cost(std::span<const std::size_t> slots, std::size_t heads, const CacheShape& cache,
                           const AttentionFormats& formats, Need need, LinkKind link) {
  const std::size_t longest = *std::max_element(slots.begin(), slots.end()) + 1;
  Cost cost =
      key_and_value_cost(cache.most_slots, formats) * (slots.size() * cache.key_heads * cache.head_width);
  for (const std::size_t slot : slots)
    cost = cost.overlapped() + attend_cost(slot + 1, longest, cache.head_width, formats,
                                           round_worth(link) / (heads * slots.size()), need) *
                                   heads;
  return cost;
}

Terms mean(Session& session, const Operand& x, const Operand& present, const Shape& shape,
           const Format& input, const Format& output, Need need) {
  return weighted_mean(
      session, as_terms(present), Rows(shape.records, shape.tokens),
      [&] { return mix_dense(session.local(), present, x, shape, 1); },
      pooling_rings(shape.tokens, input, output, need));
}

Cost mean_cost(const Shape& shape, const Format& input, const Format& output, Need need) {
  return weighted_mean_cost(shape.width, pooling_rings(shape.tokens, input, output, need)) * shape.records;
}

}  // namespace tercet::masked
