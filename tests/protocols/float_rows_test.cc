#include "protocols/clear/float_rows.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "protocols/clear/clear_weights.h"
#include "protocols/numerics.h"

namespace tercet::test {
namespace {

using testing::FloatNear;
using testing::Pointwise;

/// Small whole numbers add up exactly in any order, and fit a bfloat16.
std::vector<float> whole_numbers(std::size_t count) {
  std::mt19937 random(count);
  std::vector<float> numbers(count);
  for (float& number : numbers) number = static_cast<float>(random() % 64) - 32;
  return numbers;
}

class FloatRows : public testing::TestWithParam<InstructionSet> {
 protected:
  void SetUp() override {
    if (GetParam() > best_instruction_set()) GTEST_SKIP() << "this processor lacks the instructions";
  }
};

INSTANTIATE_TEST_SUITE_P(Each, FloatRows,
                         testing::Values(InstructionSet::baseline, InstructionSet::avx2,
                                         InstructionSet::avx512));

TEST_P(FloatRows, ProductsWithStridedRowsAreTheSchoolbooks) {
  constexpr std::size_t kCount = 3;
  for (const ClearRows rows : {ClearRows{0, 1, 1, 1}, {64, 37, 192, 64}, {5, 19, 50, 43}}) {
    const std::vector<float> right = whole_numbers(rows.first + (rows.count - 1) * rows.stride + rows.width);
    const std::vector<float> queries = whole_numbers(kCount * rows.width);
    const std::vector<float> weights = whole_numbers(kCount * rows.count);
    std::vector<float> dots(weights.size());
    std::vector<float> sums(queries.size());
    for (std::size_t i = 0; i < dots.size(); ++i) {
      for (std::size_t k = 0; k < rows.width; ++k) {
        const float entry = right[rows.first + i % rows.count * rows.stride + k];
        dots[i] += queries[i / rows.count * rows.width + k] * entry;
        sums[i / rows.count * rows.width + k] += weights[i] * entry;
      }
    }
    EXPECT_EQ(float_rows::dot_with(queries, right, rows, GetParam()), dots);
    EXPECT_EQ(float_rows::sum_of(weights, right, rows, GetParam()), sums);
  }
}

TEST_P(FloatRows, PowersOfTwoAreRightDownToTheLeastExponent) {
  std::vector<float> scores = {-INFINITY, -1e30F};
  for (int i = -110 * 64; i <= 0; ++i) scores.push_back(static_cast<float>(i) / 64 - 7);
  std::vector<float> powers(scores.size());
  const float sum = float_rows::powers_of_two(scores, powers, GetParam());
  double total = 0;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    const double exact = scores[i] + 7 < -100 ? 0 : std::exp2(double{scores[i]} + 7);
    ASSERT_NEAR(powers[i], exact, exact * 0x1p-22) << scores[i];
    total += exact;
  }
  EXPECT_NEAR(sum, total, total * 1e-6);
  for (const float overflowed : {NAN, INFINITY}) {
    scores[3] = overflowed;
    EXPECT_TRUE(std::isnan(float_rows::powers_of_two(scores, powers, GetParam())));
  }
}

TEST_P(FloatRows, ActivationsAreRightFromEndToEnd) {
  std::vector<float> inputs = {-3e38F, -1e20F, -1e6F, 1e6F, 1e20F, 3e38F};
  for (int i = -12'000; i <= 12'000; ++i) inputs.push_back(static_cast<float>(i) / 100);
  for (const Activation activation : {Activation::silu, Activation::gelu_tanh}) {
    std::vector<float> outputs = inputs;
    ASSERT_TRUE(float_rows::activate(activation, outputs, GetParam()));
    for (std::size_t i = 0; i < inputs.size(); ++i)
      ASSERT_NEAR(outputs[i], evaluate(activation, inputs[i]), 0x1p-22 * std::max(0.25F, inputs[i]))
          << inputs[i];
  }
}

TEST(FloatWeights, TakeTwoBytesOnlyWhereNoBitIsLost) {
  constexpr std::size_t kRows = 20;
  constexpr std::size_t kDepth = 33;
  Weight gain = {1, kDepth, whole_numbers(kDepth)};
  for (float& each : gain.values) each /= 100;
  Weight matrix = {kRows, kDepth, whole_numbers(kRows * kDepth)};
  Weights weights;
  weights.defer("scaled", ScaledColumns{[=] { return matrix; }, [=] { return gain; }, 0.3});
  weights["folded"] = *weights.read("scaled");
  matrix.values.back() = 257;
  weights["long"] = matrix;

  const NumberPlan plan;
  ThreadPool threads(1);
  ClearWeights<float> packed(weights, {plan, threads});
  EXPECT_EQ(packed.matrix("scaled").kept_bits, 16);
  EXPECT_EQ(packed.matrix("folded").kept_bits, 32);
  EXPECT_EQ(packed.matrix("long").kept_bits, 32);
  const ClearTensor<float> x = {whole_numbers(2 * kDepth)};
  EXPECT_THAT(packed.arithmetic().multiply(x, packed.matrix("scaled")).numbers,
              Pointwise(FloatNear(2e-4), packed.arithmetic().multiply(x, packed.matrix("folded")).numbers));
}

}  // namespace
}  // namespace tercet::test
