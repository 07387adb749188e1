#include "protocols/masked/functions.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "core/fixed_point.h"
#include "protocols/masked/layers.h"
#include "protocols/numerics.h"
#include "tests/protocols/rig/rig.h"

namespace tercet::test {
namespace {

using namespace masked;

TEST(Evaluate, MatchesPyTorch) {
  EXPECT_NEAR(evaluate(Activation::gelu, -1.5), -0.100210802, 1e-8);
  EXPECT_NEAR(evaluate(Activation::gelu_tanh, -1.5), -0.100428423, 1e-8);
  EXPECT_NEAR(evaluate(Activation::silu, -1.5), -0.273638286, 1e-8);
}

TEST(Activate, KeepsItsErrorBoundOverTheWholeRange) {
  const std::pair<Activation, double> bounds[] = {{Activation::gelu, 0.002},
                                                  {Activation::gelu_tanh, 0.002},
                                                  {Activation::tanh, 0.002},
                                                  {Activation::silu, 0.004},
                                                  {Activation::relu, 0}};
  for (const auto& [kind, bound] : bounds) {
    ASSERT_LE(bound, kActivationError);
    for (const int bits : {13, 17, 21, 39}) {
      const Format format = {bits, kActivationFraction};
      const std::int64_t limit = std::int64_t{1} << (bits - 1);
      Numbers x = numbers_below(limit, 3000);
      for (std::int64_t sweep = -std::min<std::int64_t>(limit - 1, 17 << 12);
           sweep < std::min<std::int64_t>(limit, 17 << 12); sweep += 7)
        x.push_back(sweep);
      const Program program = [&, kind = kind](Session& session) {
        return result_of(session, activate(session, terms_of(session, x, 12), kind, format));
      };
      const Numbers y = run_program(program).reveal(activation_ring(kind, format));
      for (std::size_t i = 0; i < x.size(); ++i) {
        ASSERT_NEAR(from_fixed(y[i], 12), evaluate(kind, from_fixed(x[i], 12)), bound)
            << "activation " << static_cast<int>(kind) << ", " << bits << " bits, at " << x[i];
      }
    }
  }
}

TEST(RowMax, IsWithinOneOfTheLargest) {
  for (const std::size_t width : {1, 2, 3, 8, 9, 19, 128}) {
    constexpr std::size_t kRows = 40;
    Numbers x = numbers_below(1 << 23, kRows * width);
    std::fill_n(x.end() - width, width, -4096);  // A row of ties.
    const Program program = [&](Session& session) {
      return result_of(session, row_max(session, masked_of(session, x, 26, 12), width));
    };
    const Numbers max = run_program(program).reveal(14);
    for (std::size_t row = 0; row < kRows; ++row) {
      const std::int64_t largest = *std::max_element(&x[row * width], &x[row * width] + width);
      ASSERT_LT(std::abs(max[row] * 4096 - largest), 4096) << "width " << width << ", row " << row;
    }
  }
}

TEST(Exponential, KeepsItsErrorBoundFromFarBelowToJustUnderOne) {
  constexpr std::int64_t kMax = 37;
  Numbers gaps = {4095, -(1 << 24) + 1};
  for (std::int64_t gap = 4095; gap > -(17 << 12); gap -= 3) gaps.push_back(gap);
  for (const std::int64_t far : numbers_below(1 << 24, 2000)) gaps.push_back(-std::abs(far));
  Numbers x = gaps;
  for (std::int64_t& each : x) each += kMax << 12;
  const Program program = [&](Session& session) {
    return result_of(session,
                     exponential(session, masked_of(session, x, 25, 12), masked_of(session, {kMax}, 13, 0),
                                 {.bits = 18, .fraction = 15}, 50));
  };
  const Numbers y = run_program(program).reveal(50);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double expected = std::exp2(from_fixed(gaps[i], 12) + 15);
    ASSERT_NEAR(static_cast<double>(y[i]), expected, 0.0007 * expected + kWeightError) << "at " << gaps[i];
    if (gaps[i] < -(15 << 12)) {
      ASSERT_EQ(y[i], 0);
    }
  }
}

TEST(Invert, KeepsItsRelativeErrorOverEveryOctave) {
  const Inverse inverses[] = {
      {.square_root = true,
       .factor = 27.7,
       .fraction = 24,
       .addend = 1 << 17,
       .least_log2 = 17,
       .most_log2 = 55},
      {.square_root = true, .fraction = 40, .addend = 9000, .least_log2 = 13, .most_log2 = 50},
      {.fraction = 15, .least_log2 = 13, .most_log2 = 26},
      {.fraction = 0, .least_log2 = 0, .most_log2 = 10},
      {.fraction = 0, .least_log2 = 0, .most_log2 = 1}};
  for (const Inverse& inverse : inverses) {
    const auto addend = static_cast<std::int64_t>(inverse.addend);
    Numbers x = {(std::int64_t{1} << inverse.most_log2) - 1 - addend};
    for (int step = 100 * inverse.least_log2; step < 100 * inverse.most_log2; ++step) {
      x.push_back(std::max<std::int64_t>(0, static_cast<std::int64_t>(std::exp2(step / 100.0)) - addend));
    }
    const Program program = [&](Session& session) {
      return result_of(session, invert(session, terms_of(session, x, inverse.fraction), inverse, 55));
    };
    const Numbers y = run_program(program).reveal(55);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double expected = inverse.factor * std::pow(from_fixed(x[i] + addend, inverse.fraction),
                                                        inverse.square_root ? -0.5 : -1);
      ASSERT_NEAR(std::ldexp(static_cast<double>(y[i]), -inverse.result_fraction()) / expected, 1,
                  kInverseError / 2)
          << "up to 2^" << inverse.most_log2 << ", at " << x[i];
    }
  }
}

TEST(Norm, HoldsFromRowsOfZerosToRowsAtTheProvenLimit) {
  constexpr std::size_t kWidth = 111;
  const NormFormats formats = {.input = {.bits = 27, .fraction = 14},
                               .squares = {.bits = 53, .fraction = 28},
                               .output = {.bits = 17, .fraction = 12}};
  const NormOptions options = {.epsilon = 1e-12, .length = std::sqrt(kWidth)};
  Numbers x(2 * kWidth);
  x[kWidth + 5] = -(1 << 26) + 100;
  for (int bits = 8; bits <= 22; ++bits) {
    const Numbers row = numbers_below(1 << bits, kWidth, bits);
    x.insert(x.end(), row.begin(), row.end());
  }
  const Program program = [&](Session& session) {
    return result_of(session, norm(session, terms_of(session, x, 14), kWidth, options, formats));
  };
  const Numbers y = run_program(program).reveal(63);
  for (std::size_t first = 0; first < x.size(); first += kWidth) {
    double squares = norm_floor(formats.squares, kWidth, options.epsilon);
    for (std::size_t i = first; i < first + kWidth; ++i) squares += std::pow(x[i], 2);
    for (std::size_t i = first; i < first + kWidth; ++i) {
      const double expected = 4096 * options.length * static_cast<double>(x[i]) / std::sqrt(squares);
      ASSERT_NEAR(static_cast<double>(y[i]), expected, kRoundingError + kInverseError * std::abs(expected))
          << i;
    }
  }
}

TEST(Attention, PaddingLosesEvenWithTheHighestScoreAgainstTheLowest) {
  // One head of width 1, whose scores reach both ends of what the plan allows.
  const Format format = {.bits = 19, .fraction = 12};
  const AttentionFormats formats = {
      format, format, format, {.bits = 23, .fraction = 12}, {.bits = 18, .fraction = 15}, format};
  const Program program = [&](Session& session) {
    const Terms q = terms_of(session, {20 << 12, -(20 << 12), 0}, 12, 1);
    const Terms k = terms_of(session, {-(50 << 12), -(50 << 12), 50 << 12, 50 << 12}, 12, 2);
    const Terms v = terms_of(session, {60 << 12, 62 << 12, -(63 << 12), -(63 << 12)}, 12, 3);
    return result_of(
        session, attention(session, q, k, v, operand_of(session, {1, 1, 0, 0}, 0), {1, 1, 3, 4, 1}, formats));
  };
  for (const std::int64_t context : run_program(program).reveal(20))
    EXPECT_NEAR(from_fixed(context, 12), 61, 0.02);
}

}  // namespace
}  // namespace tercet::test
