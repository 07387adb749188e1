#include "protocols/exact/maths/sampling.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/fixed_point.h"
#include "protocols/exact/gates.h"
#include "protocols/exact/maths/functions.h"
#include "protocols/exact/maths/ranking.h"

namespace tercet::exact {
namespace {

constexpr int kRankFraction = 14;
constexpr int kFactorBits = 13;
constexpr int kWeightFraction = 29;

bool is_greedy(const Sampling& sampling) {
  return sampling.temperature == 0 || sampling.top_k == 1;
}

std::size_t candidates_of(const Sampling& sampling, std::size_t vocabulary) {
  return sampling.top_k > 0 ? std::min<std::size_t>(sampling.top_k, vocabulary) : vocabulary;
}

Bits digits_of(Scheme& scheme, const Fixed& x, int fraction) {
  const int integer_bits = std::max(x.format.integer_bits(), 0) + 1;
  return split_rounded(scheme, x, {1 + integer_bits + fraction, fraction}, 0, same_bits()).bits;
}

/// The logits times log2(e) / temperature, with `extra` fraction bits beyond an exponent's.
Bits scaled_scores(Scheme& scheme, const Fixed& logits, double scale, int extra) {
  const int factor_bits = std::min(kFactorBits, kMaxSplitBits - 1 - logits.format.bits);
  const int fraction = factor_bits - 1 - std::ilogb(scale);
  const Format format = {logits.format.bits + factor_bits, logits.format.fraction + fraction};
  const Number scaled =
      scheme.affine(widen(scheme, logits, format.bits + 1), std::llrint(std::ldexp(scale, fraction)));
  return digits_of(scheme, {scaled, format}, kExponentFraction + extra);
}

/// Set for each candidate whose cumulative weight exceeds the draw's part of the total. The comparisons are
/// exact, so a row's last is set, and its first that is set has some weight.
Bits exceeds_draw(Scheme& scheme, const Number& weights, const Runs& runs, const Number& draws) {
  const int total_bits = kWeightFraction + 1 + index_bits(runs.longest());
  const int drop = std::max(0, total_bits + kDrawBits - (kMaxSplitBits - 1));
  Number totals;
  Number parts;
  scheme.together(
      {[&] {
         totals =
             scheme.quotient(scheme.split(scheme.sums(weights, runs), {total_bits, drop, kMaxSplitBits}));
       },
       [&] { parts = compose_unsigned(scheme, read_low_bits(scheme, draws, kDrawBits), kMaxSplitBits); }});
  const Number cumulative =
      scheme.affine(scheme.running_sums(weights, runs), std::int64_t{1} << (kDrawBits - drop), -1);
  const Number excess =
      scheme.add(cumulative, scheme.product(totals, parts, kMaxSplitBits), each_column(runs.longest()), -1);
  return not_negative(scheme, excess, total_bits + kDrawBits - drop + 1);
}

Number sample_tile(Scheme& scheme, const Fixed& logits, const Sampling& sampling, const Number& draws) {
  Scheme& ring = scheme.ring();
  const std::size_t vocabulary = logits.size() / draws.size();
  const int id_bits = index_bits(vocabulary);
  if (is_greedy(sampling)) return compose_unsigned(ring, top_places(scheme, logits, vocabulary), id_bits);

  // A high temperature shrinks the scores, so ranking them takes more bits.
  const std::size_t candidates = candidates_of(sampling, vocabulary);
  const bool limited = candidates < vocabulary;
  const double scale = std::numbers::log2e / sampling.temperature;
  const int extra = limited ? std::max(0, kRankFraction - kExponentFraction - std::ilogb(scale)) : 0;
  Ranked ranked = {scaled_scores(scheme, logits, scale, extra)};
  if (limited) ranked = best_of(scheme, ranked.scores, vocabulary, candidates);

  const Runs runs(draws.size(), candidates);
  const Bits whole =
      ranked.scores.slice(extra + kExponentFraction, ranked.scores.planes() - extra - kExponentFraction);
  Indices leaders = runs.owners();
  if (limited) std::ranges::for_each(leaders, [&](Word& run) { run *= candidates; });
  const Bits most = scheme.take(limited ? whole : largest(scheme, whole, runs), leaders);
  const Number weights = powers_of_two(scheme, ranked.scores.slice(extra, kExponentFraction), whole, most,
                                       kWeightFraction, kMaxSplitBits + 1);
  const Number exceeds = compose_unsigned(ring, exceeds_draw(scheme, weights, runs, draws), id_bits);
  if (!limited) return ring.sums(ring.affine(exceeds, -1, 1), runs);

  Indices earlier(exceeds.size());
  for (std::size_t i = 0; i < earlier.size(); ++i) earlier[i] = i % candidates == 0 ? kNowhere : i - 1;
  return ring.dots(ring.add(exceeds, ring.take(exceeds, earlier), {}, -1),
                   compose_unsigned(ring, ranked.places, id_bits), candidates, id_bits);
}

}  // namespace

Bits top_places(Scheme& scheme, const Fixed& logits, std::size_t width) {
  return best_of(scheme, digits_of(scheme, logits, std::min(logits.format.fraction, kRankFraction)), width, 1)
      .places;
}

Number sample(Scheme& scheme, const Fixed& logits, const Sampling& sampling, const Number& draws) {
  const std::size_t vocabulary = logits.size() / draws.size();
  return in_tiles(scheme.ring(), draws.size(), vocabulary, [&](std::size_t first, std::size_t count) {
    return sample_tile(scheme, logits.slice(first * vocabulary, count * vocabulary), sampling,
                       draws.slice(first, count));
  });
}

std::size_t sampling_bits(const Format& logits, std::size_t vocabulary, const Sampling& sampling) {
  // A comparison has about four gates for each bit of its keys, and an adder five.
  const std::size_t comparison =
      4 * kParties * (logits.integer_bits() + kRankFraction + index_bits(vocabulary));
  const std::size_t candidates = is_greedy(sampling) ? 1 : candidates_of(sampling, vocabulary);
  const std::size_t levels = candidates < vocabulary ? index_bits(candidates) : 0;
  const std::size_t comparisons = vocabulary * (1 + levels * (levels + 3) / 4);
  constexpr std::size_t kWeightBits = kWeightFraction * kMaxSplitBits + 5 * kParties * kMaxSplitBits;
  return vocabulary * 5 * kParties * logits.bits + comparisons * comparison + candidates * kWeightBits;
}

}  // namespace tercet::exact
