#include "protocols/masked/sampling.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "core/fixed_point.h"
#include "protocols/masked/comparisons.h"
#include "protocols/masked/conversions.h"
#include "protocols/masked/functions.h"
#include "protocols/masked/inputs.h"
#include "protocols/masked/top_k.h"
#include "protocols/numerics.h"

namespace tercet::masked {
namespace {

constexpr int kGreedyFraction = 10;
constexpr int kFactorBits = 13;

/// The least weight kept is 8 units, which no error makes negative. So cumulative weights never fall.
constexpr Exponential kWeights = {.fraction = 29, .ring = 33, .reach = 25};

struct SamplingPlan {
  explicit SamplingPlan(const SamplingShape& shape)
      : greedy(shape.sampling.temperature == 0 || shape.sampling.top_k == 1),
        limited(shape.sampling.top_k > 0 &&
                static_cast<std::size_t>(shape.sampling.top_k) < shape.vocabulary),
        candidates(limited ? shape.sampling.top_k : shape.vocabulary),
        id_bits(index_bits(shape.vocabulary)),
        // Two bits above a score's sign leave room for differences, and for top_k()'s filler.
        score_ring(std::max(shape.logits.integer_bits(), 0) + kGreedyFraction + 3),
        // Weights are under 2.1. The total is as precise as its product with a draw allows.
        sum_ring(kWeights.fraction + index_bits(candidates) + 3),
        total_fraction(std::min(kWeights.fraction, kFullRing - kDrawBits - index_bits(candidates) - 3)) {
    if (greedy) return;
    const double scale = std::numbers::log2e / shape.sampling.temperature;
    factor_fraction = kFactorBits - 1 - std::ilogb(scale);
    factor = to_fixed(scale, factor_fraction);
    score_ring =
        std::max(shape.logits.integer_bits() + kFactorBits - factor_fraction, 5) + kActivationFraction + 3;
  }

  [[nodiscard]] Format total() const { return {index_bits(candidates) + 3 + total_fraction, total_fraction}; }

  bool greedy;
  bool limited;
  std::size_t candidates;
  int id_bits;
  int score_ring;
  int sum_ring;
  int total_fraction;
  Word factor = 1;  // log2(e) / temperature.
  int factor_fraction = 0;
};

/// Each score with its token's id in the bits below it, so that the id goes wherever the score does.
Masked with_ids(Local local, const Masked& scores, std::size_t vocabulary, int id_bits) {
  std::vector<Word> ids(vocabulary);
  std::iota(ids.begin(), ids.end(), 0);
  return local.shift_and_add(scores, id_bits, local.known(ids), each_row(vocabulary), scores.ring + id_bits);
}

/// For each candidate, terms of 1 if its cumulative weight exceeds the draw's part of the total, and else 0.
/// The comparisons are exact, so in each row some zeros are followed by at least one 1, and the first 1 has
/// weight.
Terms exceeds_draw(Session& session, const Masked& scores, const Terms& draws, const SamplingPlan& plan) {
  const Local local = session.local();
  const Rows rows(draws.size(), plan.candidates);
  Masked cumulative;
  Operand fraction;
  session.together(
      {[&] {
         const Masked gaps = subtract_per_row(local, scores, rows, row_max(session, scores, rows));
         const Masked weights =
             narrow(session, exponential(session, gaps, kWeights), kWeights.fraction, kWeights.ring);
         cumulative = prefix_sums(local, extend(session, weights, plan.sum_ring + 1), plan.candidates);
       },
       [&] { fraction = low_part(session, draws, kDrawBits); }});
  fraction.fraction = kDrawBits;

  // The offsets outweigh the two roundings, so that the target is at least 0 and below the total.
  Masked last = cumulative;
  last.words = last.words.slice(plan.candidates - 1, last.size() - plan.candidates + 1);
  const Terms totals = as_terms(local.gather(last, {{rows.count(), plan.candidates}}));
  const Operand total = rescale(session, totals.plus(-(Word{2} << (kWeights.fraction - plan.total_fraction))),
                                plan.total(), kFullRing);
  const Terms product = local.multiply(total, fraction);
  const Masked target = narrow(session, product.plus(Word{2} << (product.fraction - kWeights.fraction)),
                               kWeights.fraction, plan.sum_ring);

  // cumulative > target just when cumulative − target − 1 is not negative.
  const Masked past =
      local.shift_and_add(target, 0, local.known(std::array{Word{1}}), each_row(1), plan.sum_ring);
  const Terms falls_short =
      wide_sign_bits(session, subtract_per_row(local, cumulative, rows, past), plan.id_bits);
  return local.times(falls_short, -Word{1}, 0).plus(1);
}

}  // namespace

Masked sample(Session& session, const Terms& logits, const SamplingShape& shape, const Terms& draws) {
  const SamplingPlan plan(shape);
  const Local local = session.local();
  const Rows rows(draws.size(), plan.candidates);
  if (plan.greedy) {
    const Masked keys = with_ids(local, narrow(session, logits, kGreedyFraction, plan.score_ring),
                                 shape.vocabulary, plan.id_bits);
    return {largest(session, keys, Rows(draws.size(), shape.vocabulary), {.carried = plan.id_bits}).words,
            plan.id_bits};
  }

  const Masked scores = narrow(session, local.times(logits, plan.factor, plan.factor_fraction),
                               kActivationFraction, plan.score_ring);
  if (!plan.limited) {
    const Terms from_choice_on = row_sums(local, exceeds_draw(session, scores, draws, plan), rows);
    return narrow(session, local.times(from_choice_on, -Word{1}, 0).plus(plan.candidates), 0, plan.id_bits);
  }

  const Masked keys = top_k(session, with_ids(local, scores, shape.vocabulary, plan.id_bits),
                            {shape.vocabulary, plan.candidates, plan.id_bits});
  Operand choice;
  Operand ids;
  session.together({[&] {
                      const Terms exceeds =
                          exceeds_draw(session, local.drop_bits(keys, plan.id_bits), draws, plan);
                      choice =
                          refresh(session, differences(local, exceeds, plan.candidates, 1), 0, plan.id_bits);
                    },
                    [&] {
                      ids = refresh(session, as_terms(Masked{keys.words, plan.id_bits}), 0, plan.id_bits);
                    }});
  return narrow(session, local.row_dots(choice, ids, plan.candidates), 0, plan.id_bits);
}

Cost sample_cost(const SamplingShape& shape) {
  const SamplingPlan plan(shape);
  const int key_ring = plan.score_ring + plan.id_bits;
  const Cost scores = narrow_cost(plan.score_ring) * shape.vocabulary;
  if (plan.greedy)
    return scores + largest_cost(shape.vocabulary, shape.vocabulary, key_ring, {.carried = plan.id_bits});

  const Cost candidate = exponential_cost(plan.score_ring, kWeights) + narrow_cost(kWeights.ring) +
                         extend_cost(kWeights.ring, plan.sum_ring + 1) +
                         wide_sign_bits_cost(plan.sum_ring, plan.id_bits);
  const Cost draw = largest_cost(plan.candidates, plan.candidates, plan.score_ring - kActivationFraction) +
                    candidate * plan.candidates + low_part_cost(kDrawBits).overlapped() +
                    rescale_cost(narrow_ring(plan.total()), kFullRing) + narrow_cost(plan.sum_ring);
  if (!plan.limited) return scores + draw + narrow_cost(plan.id_bits);
  return scores + top_k_cost(key_ring, {shape.vocabulary, plan.candidates, plan.id_bits}) + draw +
         refresh_cost(plan.id_bits) * (2 * plan.candidates) + narrow_cost(plan.id_bits);
}

}  // namespace tercet::masked
