#include "protocols/masked/sampling.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "core/fixed_point.h"
#include "protocols/exact/maths/sampling.h"
#include "protocols/numerics.h"
#include "tests/protocols/rig/exact_rig.h"

namespace tercet::test {
namespace {

using namespace masked;

constexpr Format kLogits = {.bits = 38, .fraction = 28};

std::vector<double> random_logits(std::size_t count, double spread, int seed) {
  std::mt19937_64 random(seed);
  std::vector<double> logits(count);
  for (double& logit : logits) logit = spread * (std::ldexp(static_cast<double>(random()), -63) - 1) - 100;
  return logits;
}

class Sample : public testing::TestWithParam<Protocol> {};

/// Proving these sizes is slow under aby3. tests/protocols/exact shows that it gives the bits of the others.
INSTANTIATE_TEST_SUITE_P(Each, Sample, testing::Values(Protocol::masked, Protocol::replicated, Protocol::bgw),
                         testing::PrintToStringParamName());

/// One token for each draw, from the same logits.
std::vector<std::size_t> choose(const std::vector<double>& logits, const Sampling& sampling,
                                const Numbers& draws, const Format& format = kLogits) {
  Numbers rows;
  for (std::size_t i = 0; i < draws.size() * logits.size(); ++i)
    rows.push_back(to_fixed(logits[i % logits.size()], format.fraction));
  const Program program = [&](Session& session) {
    return result_of(session, sample(session, terms_of(session, rows, format.fraction),
                                     {format, logits.size(), sampling}, terms_of(session, draws, 0, 1)));
  };
  const auto exact_program = [&](ExactParty& party) {
    const exact::Fixed shared = {party.number(rows, exact::ring_of(format)), format};
    party.show(exact::sample(party.scheme, shared, sampling, party.words(draws)));
  };
  const Protocol protocol = Sample::GetParam();
  std::vector<std::size_t> tokens;
  for (const std::int64_t token : protocol == Protocol::masked ? run_program(program).reveal(64)
                                                               : run_exact(protocol, exact_program).values)
    tokens.push_back(low_bits(token, index_bits(logits.size())));
  return tokens;
}

/// The candidates in the order that draws pick them, and each token's probability.
struct Softmax {
  Softmax(const std::vector<double>& logits, const Sampling& sampling)
      : order(logits.size()), chance(logits.size()) {
    std::iota(order.begin(), order.end(), 0);
    if (sampling.top_k > 0) {
      std::sort(order.begin(), order.end(), [&](auto a, auto b) { return logits[a] > logits[b]; });
      order.resize(sampling.top_k);
    }
    const double best = *std::max_element(logits.begin(), logits.end());
    for (const std::size_t id : order) chance[id] = std::exp((logits[id] - best) / sampling.temperature);
    const double total = std::reduce(chance.begin(), chance.end());
    for (double& each : chance) each /= total;
  }

  std::vector<std::size_t> order;
  std::vector<double> chance;
};

/// Pearson's statistic over the candidates. A token that is none of them makes it infinite.
double chi_squared(const std::vector<std::size_t>& tokens, const Softmax& softmax) {
  std::vector<double> counts(softmax.chance.size());
  for (const std::size_t token : tokens) ++counts.at(token);
  double statistic = 0;
  for (std::size_t id = 0; id < counts.size(); ++id) {
    const double expected = softmax.chance[id] * static_cast<double>(tokens.size());
    if (counts[id] > 0 || expected > 0) statistic += std::pow(counts[id] - expected, 2) / expected;
  }
  return statistic;
}

TEST_P(Sample, GreedyTakesTheLargestLogitWhereverItIs) {
  for (const std::size_t vocabulary : {2, 33, 512, 50257}) {
    for (const std::size_t best : {std::size_t{0}, vocabulary / 3, vocabulary - 1}) {
      std::vector<double> logits = random_logits(vocabulary, 400, 1);
      logits[best] = *std::max_element(logits.begin(), logits.end()) + 0.01;
      EXPECT_THAT(choose(logits, {}, {0, 1}), testing::Each(best)) << "of " << vocabulary;
    }
  }
}

TEST_P(Sample, FrequenciesMatchSoftmaxByChiSquared) {
  // The limits are exceeded by chance one time in a thousand, with 20, 20 and 5 degrees of freedom.
  const std::pair<Sampling, double> cases[] = {{{1, 0}, 45.31}, {{2.5, 0}, 45.31}, {{0.6, 6}, 20.52}};
  const std::vector<double> logits = random_logits(21, 2, 2);
  std::mt19937_64 random(3);
  Numbers draws(6000);
  for (std::int64_t& draw : draws)
    draw = static_cast<std::int64_t>(random());  // Only the low bits may count.
  for (const auto& [sampling, limit] : cases) {
    const std::vector<std::size_t> tokens = choose(logits, sampling, draws);
    EXPECT_LT(chi_squared(tokens, {logits, sampling}), limit);
    EXPECT_GT(chi_squared(tokens, {logits, {sampling.temperature * 1.5, sampling.top_k}}), limit);
  }
}

TEST_P(Sample, ADrawPicksTheTokenWhoseShareOfTheLineItFallsIn) {
  const Numbers draws = {0, 1, 1 << 19, 1234567, 3 << 20, (1 << kDrawBits) - 2, (1 << kDrawBits) - 1};
  for (const auto& [vocabulary, sampling] : {std::pair<std::size_t, Sampling>{9001, {1, 0}},
                                             {9001, {0.9, 5}},
                                             {70, {kLeastTemperature, 0}},
                                             {70, {kMostTemperature, 0}},
                                             {70, {kMostTemperature, 2}}}) {
    const std::vector<double> logits = random_logits(vocabulary, vocabulary > 100 ? 400 : 30, 4);
    const Softmax softmax(logits, sampling);
    const std::vector<std::size_t> tokens = choose(logits, sampling, draws);
    for (std::size_t i = 0; i < draws.size(); ++i) {
      ASSERT_GT(softmax.chance.at(tokens[i]), 0x1p-28 / vocabulary) << "draw " << draws[i];
      double before = 0;
      for (auto id = softmax.order.begin(); *id != tokens[i]; ++id) before += softmax.chance[*id];
      EXPECT_GE(from_fixed(draws[i], kDrawBits), before - 1e-3);
      EXPECT_LE(from_fixed(draws[i], kDrawBits), before + softmax.chance[tokens[i]] + 1e-3);
    }
  }
}

TEST_P(Sample, HoldsAtTheWidestLogitsThatAPlanMayHave) {
  const Format widest = {kMaxLogitBits, kMaxLogitBits - 1 - kMaxLogitIntegerBits};
  const double limit = std::ldexp(0.9999, kMaxLogitIntegerBits);
  const Numbers draws = {0, (1 << kDrawBits) - 1};
  for (const double temperature : {0.0, kLeastTemperature, kMostTemperature}) {
    for (const int top_k : {0, 2}) {
      EXPECT_THAT(choose({-limit, 0, limit, -limit, 5}, {temperature, top_k}, draws, widest),
                  testing::Each(2))
          << temperature;
    }
  }
}

TEST_P(Sample, ALongTailOfUnlikelyTokensKeepsItsWeight) {
  // 20,000 tokens at 2^−17 of the first have 13% of the probability between them.
  std::vector<double> logits(20001, -17 * std::log(2));
  logits[0] = 0;
  const double first = 1 / (1 + std::ldexp(20000, -17));
  const auto draw = [](double part) { return to_fixed(part, kDrawBits); };
  EXPECT_THAT(choose(logits, {1, 0}, {draw(first - 0.001), draw((first + 1) / 2)}),
              testing::ElementsAre(0, testing::AllOf(testing::Gt(9900), testing::Lt(10100))));
}

}  // namespace
}  // namespace tercet::test
