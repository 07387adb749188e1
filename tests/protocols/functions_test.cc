#include "protocols/masked/functions.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "core/fixed_point.h"
#include "protocols/masked/products.h"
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
      const Scaling scaling = {.format = {bits - 1, 0}, .target = {0, 8}, .squares_ring = ring};
      return result_of(session, open_for_scaling(session, terms_of(session, x, 0), scaling).squares.low);
    };
    const Numbers y = run_program(program).reveal(ring);
    for (std::size_t i = 0; i < x.size(); ++i) ASSERT_EQ(y[i], x[i] * x[i]) << bits << " bits";
  }
}

TEST(Product, IsRoundedOnceAndRightInTheWholeRingToBothEndsOfItsFactors) {
  for (const auto& [bits, drop, ring] :
       {std::tuple{3, 0, 63}, {20, 10, 53}, {30, 1, 63}, {40, 30, 63}, {12, 20, 5}}) {
    const Format format = {bits, 15};
    const Numbers a = numbers_below(std::int64_t{1} << (bits - 1), 2000, 1);
    const Numbers b = numbers_below(std::int64_t{1} << (bits - 1), 2000, 2);
    const Program program = [&, drop = drop, ring = ring](Session& session) {
      return result_of(session, product(session, {terms_of(session, a, 15, 1), format},
                                        {terms_of(session, b, 15, 2), format}, {30 - drop, ring}));
    };
    const Numbers y = run_program(program).reveal(ring);
    for (std::size_t i = 0; i < a.size(); ++i) {
      const __int128_t error = y[i] * (__int128_t{1} << drop) - __int128_t{a[i]} * b[i];
      ASSERT_LE(std::abs(static_cast<double>(error)), drop == 0 ? 0 : std::ldexp(kRoundingError, drop))
          << bits << " bits";
    }
  }
}

TEST(Exponential, KeepsItsErrorBoundFromFarBelowToJustUnderOne) {
  Numbers x = {0, -(1 << 24) + (1 << 13)};
  for (std::int64_t gap = 0; gap > -(34 << 12); gap -= 3) x.push_back(gap);
  for (const std::int64_t far : numbers_below((1 << 24) - (1 << 13), 2000)) x.push_back(-std::abs(far));
  // Each of the rest is the largest of its row, which row_max() leaves within 1 of zero on either side.
  const std::size_t gaps = x.size();
  for (const std::int64_t score : numbers_below(1 << 20, 8000)) x.push_back(score);
  for (const Exponential& settings : {Exponential{15, 18, 15}, {20, 26, 30}, {29, 33, 25}, {33, 40, 15}}) {
    const auto inputs = [&](Session& session) {
      const Masked all = masked_of(session, x, 25, 12);
      Masked wholes = session.local().drop_bits(all, 12);
      std::vector<Word> is_score(x.size(), 1);
      std::fill_n(is_score.begin(), gaps, 0);
      wholes.words = session.local().times(Operand{wholes.words}, is_score, {}, 0).words;
      return subtract_per_row(session.local(), all, Rows(x.size(), 1), wholes);
    };
    const Numbers z =
        run_program([&](Session& session) { return result_of(session, inputs(session)); }).reveal(25);
    const Numbers y = run_program([&](Session& session) {
                        return result_of(session, exponential(session, inputs(session), settings));
                      }).reveal(settings.ring);
    ASSERT_GT(std::ranges::max(z), 3900);
    for (std::size_t i = 0; i < z.size(); ++i) {
      const double expected = std::exp2(from_fixed(z[i], 12) + settings.fraction);
      if (z[i] <= -(settings.reach + 1) * 4096) {
        ASSERT_EQ(y[i], 0);
      } else if (z[i] >= -settings.reach * 4096 || y[i] != 0) {
        ASSERT_NEAR(static_cast<double>(y[i]), expected, 0.0003 * expected + 3) << "at " << z[i];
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
       .least = 1 << 17,
       .most = 0x1p55},
      {.square_root = true, .fraction = 40, .addend = 9000, .least = 9000, .most = 0x1p50},
      {.square_root = true, .least = 3, .most = 0x1.7f8p61},
      {.fraction = 15, .least = 0x1.81p13, .most = 0x1.7f8p26},
      {.fraction = 0, .least = 1, .most = 1000},
      {.fraction = 0, .least = 1, .most = 1}};
  for (const Inverse& inverse : inverses) {
    const auto addend = static_cast<std::int64_t>(inverse.addend);
    Numbers x(50, static_cast<std::int64_t>(inverse.most) - addend);
    x.resize(100, static_cast<std::int64_t>(inverse.least) - addend);
    for (int step = 0; inverse.least * std::exp2(step / 100.0) < inverse.most; ++step)
      x.push_back(static_cast<std::int64_t>(inverse.least * std::exp2(step / 100.0)) - addend);
    const Program program = [&](Session& session) {
      return result_of(session, invert(session, terms_of(session, x, inverse.fraction), inverse, 55));
    };
    const Numbers y = run_program(program).reveal(55);
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double expected = inverse.factor * std::pow(from_fixed(x[i] + addend, inverse.fraction),
                                                        inverse.square_root ? -0.5 : -1);
      ASSERT_NEAR(std::ldexp(static_cast<double>(y[i]), -inverse.result_fraction()) / expected, 1,
                  kInverseError / 2)
          << "up to " << inverse.most << ", at " << x[i];
    }
  }
}

}  // namespace
}  // namespace tercet::test
