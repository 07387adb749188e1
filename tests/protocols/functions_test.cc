#include "protocols/masked/functions.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "core/fixed_point.h"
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
                                                  {Activation::silu, 0.001},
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

TEST(Squares, AreExactToBothEndsOfTheRange) {
  for (const auto& [bits, ring] : {std::pair{4, 6}, {22, 45}, {32, 62}}) {
    const Numbers x = numbers_below(std::int64_t{1} << (bits - 2), 2000);
    const Program program = [&, bits = bits, ring = ring](Session& session) {
      return result_of(session, squares(session, masked_of(session, x, bits, 0), ring));
    };
    const Numbers y = run_program(program).reveal(ring);
    for (std::size_t i = 0; i < x.size(); ++i) ASSERT_EQ(y[i], x[i] * x[i]) << bits << " bits";
  }
}

TEST(Exponential, KeepsItsErrorBoundFromFarBelowToJustUnderOne) {
  Numbers x = {4095, -(1 << 24) + 1};
  for (std::int64_t gap = 4095; gap > -(32 << 12); gap -= 3) x.push_back(gap);
  for (const std::int64_t far : numbers_below(1 << 24, 2000)) x.push_back(-std::abs(far));
  for (const Exponential& settings : {Exponential{15, 19, 15}, {20, 40, 30}, {29, 33, 25}}) {
    const Program program = [&](Session& session) {
      return result_of(session, exponential(session, masked_of(session, x, 25, 12), settings));
    };
    const Numbers y = run_program(program).reveal(settings.ring);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double expected = std::exp2(from_fixed(x[i], 12) + settings.fraction);
      const double lowest = -settings.reach * 4096.0;
      if (x[i] < lowest - 1024) {
        ASSERT_EQ(y[i], 0);
      } else if (x[i] >= lowest || y[i] != 0) {
        ASSERT_NEAR(static_cast<double>(y[i]), expected, 0.0007 * expected + kWeightError) << "at " << x[i];
      }
    }
  }
}

TEST(RotationFactors, AreTheNearestIntegersAtEveryAngle) {
  const Rotation rotation = {.frequencies = {4, 1, 0.31622776601683794, 1e-4, 0}};
  for (std::size_t position = 0; position < 16384; position += 1 + position / 100) {
    const std::vector<std::int64_t> factors = rotation_factors(rotation, position, 30);
    for (std::size_t i = 0; i < rotation.frequencies.size(); ++i) {
      const double angle = rotation.frequencies[i] * static_cast<double>(position);
      ASSERT_NEAR(static_cast<double>(factors[2 * i]), std::ldexp(std::cos(angle), 30), 0.52) << position;
      ASSERT_NEAR(static_cast<double>(factors[2 * i + 1]), std::ldexp(std::sin(angle), 30), 0.52) << position;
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

}  // namespace
}  // namespace tercet::test
