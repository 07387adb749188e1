// The audit is sound, passes the parties' mechanisms, and catches naive forms of them.

#include <fstream>
#include <numbers>
#include <numeric>
#include <random>

#include "core/cpu_device.h"
#include "privacy/accounting/gaussian.h"
#include "privacy/audit/bounds.h"
#include "privacy/audit/experiments.h"
#include "privacy/noise.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet::privacy {
namespace {

using test::fails_with;
using Vector = std::vector<double>;

/// Keys are fresh in every run, so this is the most that a sound mechanism's test can fail by chance.
constexpr double kRisk = 1e-7;

TEST(ClopperPearson, EqualsSciPy) {
  std::ifstream file(test::source_folder() / "tests/data/reference/clopper_pearson.txt");
  int cases = 0;
  for (double hits = 0, trials = 0, risk = 0, least = 0, most = 0;
       file >> hits >> trials >> risk >> least >> most; ++cases) {
    // The reference stops its search for a root within 2e-12.
    const Interval found = clopper_pearson(hits, trials, risk);
    EXPECT_NEAR(found.least, least, 1e-11) << hits << " of " << trials;
    EXPECT_NEAR(found.most, most, 1e-11) << hits << " of " << trials;
  }
  EXPECT_EQ(cases, 21);
}

/// Mechanisms that are simulated here, from a fixed seed. Each claims an epsilon of 1.
class Simulated : public testing::Test {
 protected:
  using Trial = std::function<Vector(int side)>;

  static Experiment experiment(const Trial& trial, std::vector<Score> scores = {}) {
    const auto run = [trial](int side, std::size_t trials) {
      Outputs outputs;
      for (std::size_t i = 0; i < trials; ++i) {
        const Vector output = trial(side);
        outputs.width = output.size();
        outputs.values.insert(outputs.values.end(), output.begin(), output.end());
      }
      return outputs;
    };
    return {.claim = {1, 1e-5}, .pairs = {{"simulated", run}}, .scores = std::move(scores)};
  }

  /// Expects the bound that assumes nothing to exceed the claim by far, and by this score.
  static void expect_caught(const Experiment& naive, const std::string& score) {
    const Audit found = audit(naive, {.trials = 4000, .risk = kRisk});
    EXPECT_GT(found.general.epsilon, 3);
    EXPECT_EQ(found.general.score, score);
    EXPECT_TRUE(found.disproves_claim());
  }

  double normal() { return std::normal_distribution<double>()(random); }
  bool happens(double chance) { return std::bernoulli_distribution(chance)(random); }

  std::mt19937_64 random{1};
  double sigma = calibrate_gaussian(1, 1e-5, 1);  ///< Enough for inputs that are 1 apart.
};

using Auditor = Simulated;

TEST_F(Auditor, IsWrongNoMoreOftenThanItsRiskThoughItHasMuchToChooseFrom) {
  Experiment noise = experiment([&](int /*side*/) {
    Vector output(12);
    for (double& value : output) value = normal();
    return output;
  });
  noise.claim.epsilon = 0;
  noise.pairs.front().steps.assign(12, 0.1);
  noise.pairs.resize(3, noise.pairs.front());
  Experiment response = experiment([&](int side) {
    return Vector{happens(std::numbers::e / (1 + std::numbers::e)) == (side == 1) ? 1.0 : 0.0};
  });
  response.is_gaussian = false;
  for (const Experiment* sound : {&noise, &response}) {
    int wrong = 0;
    for (int run = 0; run < 200; ++run)
      wrong += audit(*sound, {.trials = 200, .risk = 0.2}).disproves_claim();
    EXPECT_LE(wrong, 40);
  }
}

TEST_F(Auditor, FindsARareLeakOfEitherInputInEitherTailOfAnyPair) {
  for (const int leaky : {0, 1}) {
    for (const double tell : {-9.0, 9.0}) {
      Experiment rare =
          experiment([&](int side) { return Vector{side == leaky && happens(0.2) ? tell : normal()}; },
                     {{"value", [](Output output) { return output[0]; }}});
      rare.pairs.insert(rare.pairs.begin() + leaky,
                        {"alike", experiment([&](int /*side*/) { return Vector{normal()}; }).pairs[0].run});
      expect_caught(rare, "value");

      // A delta of that size allows it.
      rare.claim.delta = 0.2;
      EXPECT_EQ(audit(rare, {.trials = 4000, .risk = kRisk}).general.epsilon, 0);
    }
  }
}

TEST_F(Auditor, GivesTheBoundsOfAPerfectAttackInClosedForm) {
  const Audit found =
      audit(experiment([](int side) { return Vector(1, side); }), {.trials = 5000, .risk = 0.04});
  const double least = std::pow(0.01, 1.0 / 5000);
  EXPECT_NEAR(found.general.epsilon, std::log((least - 1e-5) / (1 - least)), 1e-9);
  // By SciPy, the shift is 6.2294, whose epsilon is this.
  EXPECT_NEAR(found.gaussian.value_or(Finding{}).epsilon, 45.2110, 1e-3);
}

TEST_F(Auditor, RefusesWhatItCannotJudge) {
  const Experiment broken = experiment([](int /*side*/) { return Vector{NAN}; });
  EXPECT_THAT([&] { audit(broken, {.trials = 100, .risk = 0.1}); },
              fails_with(ErrorKind::internal, "finite"));
  EXPECT_THAT([&] { audit(broken, {.trials = 99, .risk = 0.1}); },
              fails_with(ErrorKind::bad_input, "trials"));
  EXPECT_THAT(
      [] {
        mechanism_experiment("laplace", {1, 1e-5}, *make_cpu_device());
      },
      fails_with(ErrorKind::bad_input, "\"laplace\""));
}

class RealMechanism : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(Each, RealMechanism, testing::ValuesIn(audited_mechanisms()), [](const auto& info) {
  std::string name = info.param;
  std::ranges::replace(name, '-', '_');
  return name;
});

TEST_P(RealMechanism, StaysUnderItsClaimAndComesNearIt) {
  const std::unique_ptr<Device> device = make_cpu_device();
  const bool is_pure = GetParam() == "randomised-response";
  const Promise claim = {is_pure ? 2.0 : 8.0, 1e-5};
  const Experiment real = mechanism_experiment(GetParam(), claim, *device);
  const AuditSettings settings = {.trials = test::full_run() ? 100'000U : 4000U, .risk = kRisk};
  for (const Audit& found : {audit(real, settings), audit(ideal_experiment(real, *device), settings)}) {
    SCOPED_TRACE(found.neighbours);
    EXPECT_FALSE(found.disproves_claim());
    EXPECT_GT(found.general.epsilon, 1);
    // Noise of three times the variance, as a receiver sees it with no colluder, has an epsilon of 4.2.
    if (!is_pure) {
      EXPECT_GT(found.gaussian.value_or(Finding{}).epsilon, 4.2);
    }
  }
}

using NaiveForm = Simulated;

/// The inputs are 4 by 4 matrices that differ in one entry, off the diagonal blocks.
constexpr std::size_t kSide = 4;

Vector matrix_input(int side) {
  Vector matrix(kSide * kSide);
  std::iota(matrix.begin(), matrix.end(), 0);
  matrix[kSide - 1] += side;
  return matrix;
}

TEST_F(NaiveForm, LowRankNoiseShowsInTheRankOfTheOutputLessACandidate) {
  const auto trial = [&](int side) {
    Vector output = matrix_input(side);
    const Vector right = {normal(), normal(), normal(), normal()};
    for (std::size_t row = 0; row < kSide; ++row) {
      const double left = sigma * normal();
      for (std::size_t column = 0; column < kSide; ++column)
        output[row * kSide + column] += left * right[column];
    }
    return output;
  };
  const auto rank_exceeds_one = [candidate = matrix_input(0)](Output output) {
    const auto rest = [&](std::size_t i) { return output[i] - candidate[i]; };
    return std::abs(rest(0) * rest(2 * kSide - 1) - rest(kSide - 1) * rest(kSide)) > 1e-9 ? 1.0 : 0.0;
  };
  expect_caught(experiment(trial, {{"rank", rank_exceeds_one}}), "rank");
}

TEST_F(NaiveForm, NoiseOnARandomTenthLeavesTheRestExact) {
  const auto trial = [&](int side) {
    Vector output = matrix_input(side);
    for (double& value : output) value += happens(0.1) ? sigma * normal() : 0;
    return output;
  };
  const auto is_exact = [](Output output) { return output[kSide - 1] == kSide - 1 ? 1.0 : 0.0; };
  expect_caught(experiment(trial, {{"exact", is_exact}}), "exact");
}

TEST_F(NaiveForm, NoiseScaledByTheSecretAttentionPatternShowsItInItsVariance) {
  // No value has less than the full sigma.
  const auto trial = [&](int side) {
    Vector output(16);
    for (std::size_t i = 0; i < output.size(); ++i)
      output[i] = sigma * (static_cast<int>(i % 2) == side ? 3 : 1) * normal();
    return output;
  };
  expect_caught(experiment(trial), "spread");
}

TEST_F(NaiveForm, NoiseOnTheDiagonalBlocksLeavesTheOthersBare) {
  const auto trial = [&](int side) {
    Vector output = matrix_input(side);
    for (std::size_t i = 0; i < output.size(); ++i)
      output[i] += i / kSide / 2 == i % kSide / 2 ? sigma * normal() : 0;
    return output;
  };
  expect_caught(experiment(trial), "mean");
}

/// One number on the grid, 0 or `distance`, with the sum of some pairs' samples shifted left.
Experiment sampled(Device& device, double distance, double sigma, int pairs, int shift) {
  const auto run = [=, &device](int side, std::size_t trials) {
    Outputs outputs = {1, Vector(trials, side * distance)};
    for (int pair = 0; pair < pairs; ++pair) {
      NoiseSource source(device, Key::random(), sigma);
      const std::vector<Word> samples = device.download_words(source.draw(trials));
      for (std::size_t i = 0; i < trials; ++i)
        outputs.values[i] += static_cast<std::int64_t>(samples[i] << shift);
    }
    return outputs;
  };
  return {.claim = {1, 1e-5}, .pairs = {{"sampled", run, {1}}}};
}

TEST_F(NaiveForm, AThirdOfTheVarianceForEachPairFailsOnceAPartyColludes) {
  const std::unique_ptr<Device> device = make_cpu_device();
  const AuditSettings settings = {.trials = 60'000, .risk = kRisk};
  const double third = 101 * sigma / std::numbers::sqrt3;
  EXPECT_FALSE(audit(sampled(*device, 101, third, 3, 0), settings).disproves_claim());
  // The colluder takes two samples away, and the true epsilon is 1.83.
  const Audit found = audit(sampled(*device, 101, third, 1, 0), settings);
  EXPECT_TRUE(found.disproves_claim());
  EXPECT_THAT(found.gaussian.value_or(Finding{}).epsilon,
              testing::AllOf(testing::Gt(1.3), testing::Lt(1.84)));
}

TEST_F(NaiveForm, CoarseNoiseShiftedLeftLeavesTheLowBits) {
  expect_caught(sampled(*make_cpu_device(), 1001, 1001 * sigma / 16, 1, 4), "low bits");
}

TEST_F(NaiveForm, FloatingPointNoiseReachesSomeOutputsFromOneInputOnly) {
  // Near zero a double has bits that a sum with 1 cannot have.
  const auto has_fine_bits = [](Output output) { return std::fmod(output[0], 0x1p-53) != 0 ? 1.0 : 0.0; };
  const Audit found = audit(
      experiment([&](int side) { return Vector{side + sigma * normal()}; }, {{"fine bits", has_fine_bits}}),
      {.trials = 20'000, .risk = kRisk});
  EXPECT_GT(found.general.epsilon, 3);
  EXPECT_EQ(found.general.score, "fine bits");
}

TEST_F(NaiveForm, NoiseOnAttentionScoresOrQueriesIsBypassedByTheResidual) {
  // One token attends to two others, whose keys are the first two axes. It may be either of two unit vectors.
  const std::array<Vector, 2> values = {Vector{3, -1, 2}, Vector{-2, 4, 1}};
  for (const bool on_scores : {true, false}) {
    const auto trial = [&](int side) {
      Vector state = side == 0 ? Vector{0.6, 0, 0.8} : Vector{0, 0.6, 0.8};
      std::array<double, 2> powers = {};
      for (std::size_t key = 0; key < 2; ++key) {
        const double query = state[key] + (on_scores ? 0 : sigma * normal());
        powers[key] = std::exp(query / std::numbers::sqrt3 + (on_scores ? sigma * normal() : 0));
      }
      for (std::size_t i = 0; i < state.size(); ++i)
        state[i] += (powers[0] * values[0][i] + powers[1] * values[1][i]) / (powers[0] + powers[1]);
      return state;
    };
    expect_caught(experiment(trial), "mean");
  }
}

TEST_F(NaiveForm, AnObservedMaximumBoundsNoOutlier) {
  double most = 0;
  for (int seen = 0; seen < 10'000; ++seen) most = std::max(most, std::abs(normal()));
  for (const bool clips : {false, true}) {
    const Experiment outlier = experiment([&](int side) {
      const double record = side == 0 ? -most : 30 * most;
      return Vector{(clips ? std::min(record, most) : record) + 2 * most * sigma * normal()};
    });
    const Audit found = audit(outlier, {.trials = 4000, .risk = kRisk});
    EXPECT_EQ(found.general.epsilon > 1, !clips);
    EXPECT_EQ(found.disproves_claim(), !clips);
  }
}

TEST_F(NaiveForm, ACoinThatAPartyKnowsTellsItsColluderWhenTheLabelIsTrue) {
  for (const bool is_known : {true, false}) {
    Experiment response = experiment(
        [&](int side) {
          const bool is_forced = happens(2 / (1 + std::numbers::e));
          const bool label = is_forced ? happens(0.5) : side == 1;
          return Vector{label ? 1.0 : -1.0, is_known && is_forced ? 1.0 : 0.0};
        },
        {{"unforced label", [](Output output) { return output[0] * (1 - output[1]); }}});
    response.claim.delta = 0;
    response.is_gaussian = false;
    if (is_known) {
      expect_caught(response, "unforced label");
    } else {
      EXPECT_FALSE(audit(response, {.trials = 4000, .risk = kRisk}).disproves_claim());
    }
  }
}

}  // namespace
}  // namespace tercet::privacy
