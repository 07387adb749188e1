#include <algorithm>
#include <set>

#include "tests/kernels/fixture.h"

namespace tercet::test {
namespace {

using Tokens = std::vector<int>;

class Sampling : public Kernels {
 protected:
  Tokens greedy(const Floats& logits, int rows) {
    return result(Tokens(rows, -1), [&](int* tokens) {
      return cuda_greedy_sampling(put(logits), tokens, rows, static_cast<int>(logits.size()) / rows);
    });
  }

  /// From `rows` copies of one row.
  Tokens sample(const Floats& row, int rows, int top_k, float temperature, std::uint64_t seed) {
    Floats logits;
    for (int i = 0; i < rows; ++i) logits.insert(logits.end(), row.begin(), row.end());
    return result(Tokens(rows, -1), [&](int* tokens) {
      return cuda_top_k_sampling(put(logits), tokens, rows, static_cast<int>(row.size()), top_k, temperature,
                                 seed);
    });
  }
};

TEST_F(Sampling, GreedyTakesTheLargest) {
  for (const int vocabulary : {1, 33, 1025, 50257}) {
    Floats logits = draw(3 * vocabulary);
    for (int i = 0; i < vocabulary; ++i) logits[i] -= 100;
    logits.back() = 9;
    Tokens wanted;
    for (auto row = logits.begin(); row < logits.end(); row += vocabulary)
      wanted.push_back(static_cast<int>(std::max_element(row, row + vocabulary) - row));
    EXPECT_EQ(greedy(logits, 3), wanted);
  }
}

TEST_F(Sampling, GreedyTakesTheFirstOfEqualsAndNaNLast) {
  EXPECT_EQ(
      greedy({1, 2, 2, /**/ NAN, -INFINITY, NAN, /**/ NAN, NAN, NAN, /**/ -1, -0.0, 0, /**/ 1, NAN, INFINITY},
             5),
      (Tokens{1, 1, 0, 1, 2}));
}

TEST_F(Sampling, TemperatureDivides) {
  Floats logits = draw(3 * 1001);
  const Floats got = result(logits, [&](float* x) { return cuda_temperature_scaling(x, 3, 1001, 0.7F); });
  for (float& logit : logits) logit = static_cast<float>(double{logit} / 0.7F);
  EXPECT_EQ(got, logits);
}

TEST_F(Sampling, LargeTopKFollowsTheSoftmaxOfItsCandidates) {
  constexpr int kRows = 20000;
  const Floats row = {0.5, -1, 2, NAN, 1, 0.5, -INFINITY, 1.5, 0.5};
  for (const auto& [top_k, candidates] :
       {std::pair(1, Tokens{2}), {5, Tokens{0, 2, 4, 5, 7}}, {50, Tokens{0, 1, 2, 4, 5, 7, 8}}}) {
    for (const float temperature : {0.5F, 3.0F}) {
      const Tokens drawn = sample(row, kRows, top_k, temperature, 1);
      EXPECT_THAT(std::set(drawn.begin(), drawn.end()), testing::ElementsAreArray(candidates));
      double sum = 0;
      for (const int token : candidates) sum += std::exp(row[token] / temperature);
      for (const int token : candidates) {
        const double expected = kRows * std::exp(row[token] / temperature) / sum;
        EXPECT_NEAR(std::ranges::count(drawn, token), expected, 5 * std::sqrt(expected))
            << top_k << ", " << token;
      }
    }
  }
}

TEST_F(Sampling, TopKDrawsAmongEqualsHoweverLargeOrCold) {
  for (const float logit : {20.0F, -1e9F, INFINITY}) {
    const Tokens drawn = sample({logit, -INFINITY, logit}, 30, 3, 1e-8F, 1);
    EXPECT_EQ(std::set(drawn.begin(), drawn.end()), (std::set{0, 2})) << logit;
  }
}

TEST_F(Sampling, TopKFindsItsCandidatesInALongRowAndFollowsTheSeed) {
  const Floats row = draw(5003);
  Floats sorted = row;
  std::ranges::sort(sorted, std::greater());
  const Tokens drawn = sample(row, 100, 7, 100, 1);
  std::set<float> found;
  for (const int token : drawn) found.insert(row.at(token));
  EXPECT_EQ(found, std::set(sorted.begin(), sorted.begin() + 7));
  EXPECT_NE(sample(row, 100, 7, 100, 2), drawn);
}

}  // namespace
}  // namespace tercet::test
