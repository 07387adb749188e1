#include "privacy/masked/curator.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <numeric>
#include <random>

#include "core/cpu_device.h"
#include "core/fixed_point.h"
#include "privacy/accounting/gaussian.h"
#include "privacy/masked/clipping.h"
#include "privacy/masked/counting.h"
#include "privacy/rehearsal.h"
#include "protocols/masked/conversions.h"
#include "tests/protocols/rig/audit.h"
#include "tests/support/errors.h"

namespace tercet::privacy {
namespace {

using namespace test;
using testing::DoubleNear;
using testing::ElementsAre;
using testing::Pointwise;
using Values = std::vector<double>;

constexpr Format kFormat = {.bits = 24, .fraction = 16};
constexpr Promise kOrdinary = {1, 1e-5};
constexpr Promise kNearlyExact = {1e6, 1e-5};

Answer answer(const ReleasePlan& plan, const KnownRecords& records, const RehearsalOptions& options = {}) {
  return rehearse(plan, records, *make_cpu_device(), options);
}

struct Words {
  Numbers vectors;
  Numbers ids;
  Numbers lengths;
  Numbers query;
};

Records share(masked::Session& session, std::size_t count, const Words& words) {
  const auto terms = [&](const Numbers& numbers, int fraction) {
    return numbers.empty() ? masked::Terms{} : terms_of(session, numbers, fraction);
  };
  return {count, terms(words.vectors, kFormat.fraction), terms(words.ids, 0), terms(words.lengths, 0),
          terms(words.query, kFormat.fraction)};
}

/// What each record would add to the sums, on the grid and with no noise.
Numbers contributions(const ReleasePlan& plan, std::size_t count, const Words& words) {
  return run_program([&](masked::Session& session) {
           MaskedCurator curator(session, keys_of(session.party()), plan);
           return result_of(session, curator.sums(share(session, count, words), count));
         })
      .reveal(masked::kFullRing);
}

/// Words of every magnitude, most of them far outside any format.
Numbers any_words(std::size_t count, int seed) {
  return numbers_below(std::int64_t{1} << 62, count, seed);
}

template <class Number>
double length(std::span<const Number> row) {
  return std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
}

double root_mean_square(const Values& values, double centre = 0) {
  double squares = 0;
  for (const double value : values) squares += (value - centre) * (value - centre);
  return std::sqrt(squares / static_cast<double>(values.size()));
}

TEST(ReleasePlan, HasTheNoiseThatItsSensitivityNeeds) {
  const Source source = {.width = 4, .format = kFormat, .tokens = 9, .vocabulary = 20};
  const Source subjects = {.width = 4, .format = kFormat, .records_per_subject = 3};
  const std::vector<std::pair<ReleasePlan, double>> plans = {
      {{{Statistic::labels, kOrdinary}, source}, std::numbers::sqrt2},
      {{{Statistic::labels, kOrdinary}, subjects}, 3 * std::numbers::sqrt2},
      {{{Statistic::mean, kOrdinary, {{5}}}, source}, 2},
      {{{Statistic::mean, kOrdinary, {{16, 9}}}, source}, 2},
      {{{Statistic::attention, kOrdinary, {{1}}}, source}, std::sqrt(5)},
      {{{Statistic::terms, kOrdinary}, source}, std::sqrt(18)},
      {{{.statistic = Statistic::terms, .promise = kOrdinary, .term_cap = 7, .term_repeats = 3}, source},
       std::sqrt(38)},
      {{{Statistic::state, kOrdinary}, source}, 2 * 6 * 1.001}};
  for (const auto& [plan, sensitivity] : plans) {
    EXPECT_NEAR(plan.sensitivity() / 65536, sensitivity, 0.001);
    EXPECT_LE(gaussian_delta(plan.sensitivity() / std::sqrt(plan.sigma() * plan.sigma() - 4), 1), 1e-5);
    EXPECT_NEAR(plan.sigma() / plan.sensitivity(), 3.7306, 0.001);
  }
}

TEST(ReleasePlan, RefusesWhatItCannotPromise) {
  const auto refuses = [](const Query& query, const char* words, std::size_t width = 2) {
    EXPECT_THAT(
        [&] {
          ReleasePlan(query, {width, kFormat, 4, 1 << 20});
        },
        fails_with(ErrorKind::bad_input, words));
  };
  for (const double bad : Values{0, -1, 1e-9, 1e9, NAN, INFINITY}) {
    refuses({Statistic::mean, {bad, 1e-5}, {{1}}}, "epsilon");
    refuses({Statistic::label, {bad, 0}}, "epsilon");
    refuses({Statistic::mean, kOrdinary, {{bad}}}, "clip");
    refuses({.statistic = Statistic::attention, .promise = kOrdinary, .clipping = {{1}}, .temperature = bad},
            "temperature");
  }
  for (const double bad : Values{0, 1e-19, 1, NAN}) refuses({Statistic::labels, {1, bad}}, "delta");
  refuses({Statistic::terms, {10, 1e-18}}, "less than the sampler can promise");
  refuses({Statistic::labels, kOrdinary}, "2 to 4096 labels", 1);
  refuses({Statistic::mean, kOrdinary}, "needs a clip");
  refuses({Statistic::mean, kOrdinary, {{1e-5}}}, "too small for what this model can give");
  refuses({Statistic::mean, kOrdinary, {{1, 1, 1}}}, "3 equal blocks");
  refuses({Statistic::mean, kOrdinary, {Values(65, 1)}}, "at most 64 blocks", 65);
  refuses({Statistic::mean, kOrdinary, {{1}, {}, {}, Values(513 << 11)}}, "at most 512 rows", 2048);
  for (const auto& [statistic, format] : {std::pair{Statistic::mean, Format{52, 50}},
                                          {Statistic::state, {26, 20}},
                                          {Statistic::attention, {29, 16}}}) {
    EXPECT_THAT(([statistic = statistic, format = format] {
                  ReleasePlan({statistic, kOrdinary, {{1}}}, {768, format, 4});
                }),
                fails_with(ErrorKind::bad_input, "too wide"));
  }
  refuses({Statistic::mean, kOrdinary, {{1}, {0, NAN}}}, "centre");
  refuses({Statistic::mean, kOrdinary, {{1}, {}, {0, 0}}}, "keeps no value");
  refuses({Statistic::mean, kOrdinary, {{1}, {}, {1}}}, "weights have 1 values");
  refuses({Statistic::mean, kOrdinary, {{1}, {}, {}, {1, 1}}}, "orthonormal");
  refuses({Statistic::mean, kOrdinary, {{1}, {}, {}, {1, NAN}}}, "orthonormal");
}

TEST(Budget, AGaussianChargeCannotPassForAPureOne) {
  EXPECT_FALSE(within({.shift_squared = 1e9}, kOrdinary));
  EXPECT_GT(spent_epsilon({.shift_squared = 1}, 1e-5), 4);
  for (const double epsilon : {1e-3, 1.0, 30.0, 1e6})
    EXPECT_TRUE(within(pure_charge(epsilon), {epsilon, 1e-18}));
}

TEST(Clipping, KeepsShortVectorsAndShortensLongOnesAtEveryScale) {
  constexpr std::size_t kWidth = 19;
  std::mt19937_64 random(1);
  std::uniform_real_distribution<double> uniform(-1, 1);
  for (const double clip : {0.003, 1.0, 40.0, 1e4}) {
    const ReleasePlan plan({Statistic::vector, kOrdinary, {{clip}}}, {kWidth, kFormat});
    Numbers rows(kWidth, (1 << 23) - 1);
    for (int row = 0; row < 110; ++row) {
      const double scale = std::min(127.0, clip * std::exp2(row / 6.0 - 6));
      for (std::size_t i = 0; i < kWidth; ++i) rows.push_back(to_fixed(scale * uniform(random), 16));
    }
    const Numbers clipped = contributions(plan, 111, {rows});
    for (std::size_t first = 0; first < rows.size(); first += kWidth) {
      const double factor = std::min(1.0, clip / (length<std::int64_t>({&rows[first], kWidth}) / 65536));
      const Values restored =
          restore(plan.query().clipping, plan.clip(), Values(&clipped[first], &clipped[first] + kWidth));
      for (std::size_t i = 0; i < kWidth; ++i)
        ASSERT_NEAR(restored[i], factor * from_fixed(rows[first + i], 16), 0.001 * clip)
            << clip << ", " << first;
    }
  }
}

TEST(Clipping, TheCheckIsExact) {
  const Numbers rows = {3000, 4000, 0, 3000, 4000, 1, -5000, 0, 0, 0, -5001, 0, 1, 0, 0, 2, 0, 0};
  const Numbers radii = {5000, 5000, 5000, 5000, 1, 1};
  const Transcript checked = run_program([&](masked::Session& session) {
    return result_of(session, zero_if_long(session, operand_of(session, rows, 16), {kGridFormat, 3, radii}));
  });
  EXPECT_THAT(checked.reveal(63),
              ElementsAre(3000, 4000, 0, 0, 0, 0, -5000, 0, 0, 0, 0, 0, 1, 0, 0, 0, 0, 0));
}

TEST(Clipping, TheCheckHoldsForAnyBitsWithNoScalingBeforeIt) {
  static constexpr std::int64_t kRadius = 65536;
  const auto run = [](bool checks) {
    return run_program([checks](masked::Session& session) {
             const masked::Operand rows =
                 rescale(session, terms_of(session, any_words(4000, 1), 16), kGridFormat, masked::kFullRing);
             return checks ? result_of(session, zero_if_long(session, rows, {kGridFormat, 2, {&kRadius, 1}}))
                           : result_of(session, rows);
           })
        .reveal(63);
  };
  Numbers expected = run(false);
  EXPECT_THAT(expected, testing::Each(testing::AllOf(testing::Gt(-(1 << 18)), testing::Lt(1 << 18))));
  int zeroed = 0;
  for (std::size_t i = 0; i < expected.size(); i += 2) {
    if (length<std::int64_t>({&expected[i], 2}) <= kRadius) continue;
    expected[i] = expected[i + 1] = 0;
    ++zeroed;
  }
  EXPECT_EQ(run(true), expected);
  EXPECT_THAT(zeroed, testing::AllOf(testing::Gt(500), testing::Lt(1900)));
}

TEST(Clipping, BoundsARecordOfAnyWords) {
  constexpr std::size_t kRecords = 400;
  for (const Statistic statistic : {Statistic::mean, Statistic::attention}) {
    const ReleasePlan plan({statistic, kOrdinary, {{4, 1}}}, {4, kFormat});
    const Numbers sums =
        contributions(plan, kRecords, {.vectors = any_words(4 * kRecords, 1), .query = any_words(4, 2)});
    for (std::size_t first = 0; first < sums.size(); first += plan.outputs()) {
      EXPECT_LE(length<std::int64_t>({&sums[first], 2}), plan.clip().radii[0]);
      EXPECT_LE(length<std::int64_t>({&sums[first + 2], 2}), plan.clip().radii[1]);
      if (statistic == Statistic::attention) {
        EXPECT_LE(std::abs(sums[first + 4]), 32768);
      }
    }
  }
}

TEST(Clipping, EachStructureIsUndoneByTheReceiver) {
  const auto released = [](const Clipping& clipping) {
    return answer({{Statistic::mean, kNearlyExact, clipping}, {4, kFormat}}, {1, {3, 4, 1, -1}});
  };
  const auto near = [](const Values& expected) { return Pointwise(DoubleNear(0.2), expected); };
  EXPECT_THAT(released({{2.5, 2}}).values, near({1.5, 2, 1, -1}));
  EXPECT_THAT(released({{1}, {3, 0, 1, -1}}).values, near({3, 1, 1, -1}));
  EXPECT_THAT(released({{1}, {}, {3, 4, 1, 1}}).values, near({1.5, 2, 0.5, -0.5}));
  EXPECT_THAT(released({{6}, {}, {}, {0.6, 0.8, 0, 0}}).values, near({3, 4, 0, 0}));

  const Answer sparse = released({{5}, {0, 7, 0, 0}, {1, 0, 1, 0}});
  EXPECT_THAT(sparse.values, ElementsAre(DoubleNear(3, 0.2), 7, DoubleNear(1, 0.2), 0));
  EXPECT_THAT(sparse.deviations,
              ElementsAre(DoubleNear(sparse.noise_std, 1e-9), 0, DoubleNear(sparse.noise_std, 1e-9), 0));
  const Answer blocks = released({{4, 1}});
  EXPECT_NEAR(blocks.deviations[0] / blocks.deviations[3], 2, 1e-6);
}

TEST(Noise, HasTheStatedVarianceAndAFullSigmaBeyondAnyOnePartysKeys) {
  constexpr std::size_t kRecords = 1500;
  const ReleasePlan plan({Statistic::vector, kOrdinary, {{2}}}, {4, kFormat});
  const KnownRecords records = {kRecords, Values(4 * kRecords, 0.5)};
  const Answer seen = answer(plan, records);
  EXPECT_NEAR(seen.noise_std, std::numbers::sqrt3 * 4 * 3.7306, 0.05);
  EXPECT_NEAR(root_mean_square(seen.values, 0.5) / seen.noise_std, 1, 0.06);
  for (int party = 0; party < kParties; ++party)
    EXPECT_NEAR(root_mean_square(answer(plan, records, {.colluder = party}).values, 0.5) / (4 * 3.7306), 1,
                0.06);
}

TEST(Labels, CountEachRecordOnceAtMost) {
  const ReleasePlan plan({Statistic::labels, kNearlyExact}, {3, kFormat});
  EXPECT_THAT(answer(plan, {4, {1, 2, 3, -127, -126, 127, 0.1, 0, 0, -3, -2, -1}}).values,
              Pointwise(DoubleNear(0.02), Values{1, 0, 3}));
  const Numbers counts = contributions(plan, 200, {any_words(600, 1)});
  for (std::size_t first = 0; first < counts.size(); first += 3) {
    EXPECT_THAT(std::span(&counts[first], 3), testing::Each(testing::AnyOf(0, 65536)));
    EXPECT_LE(counts[first] + counts[first + 1] + counts[first + 2], 65536);
  }
}

TEST(Labels, RandomisedResponseHasItsOdds) {
  constexpr std::size_t kRecords = 6000;
  const ReleasePlan plan({Statistic::label, {1, 0}}, {3, kFormat});
  const auto forcing = static_cast<double>(plan.forcing());
  EXPECT_THAT((0x1p40 - 2 * forcing) / forcing,
              testing::AllOf(testing::Le(std::numbers::e), testing::Gt(2.71828)));
  KnownRecords records = {kRecords};
  for (std::size_t i = 0; i < kRecords; ++i) records.vectors.insert(records.vectors.end(), {0, 1, -1});
  const Answer labels = answer(plan, records);
  EXPECT_NEAR(labels.truth, 0.5761, 1e-4);
  Values shares(3);
  for (const double label : labels.values) shares.at(static_cast<std::size_t>(label)) += 1.0 / kRecords;
  EXPECT_THAT(shares, Pointwise(DoubleNear(0.035), Values{0.2119, 0.5761, 0.2119}));
}

TEST(Labels, TheCoinIsUnknownToEachParty) {
  const Program program = [](masked::Session& session) {
    return result_of(session, randomise(session, terms_of(session, Numbers(64, 1), 0), 2, Word{1} << 39));
  };
  const Transcript honest = run_program(program);
  for (int party = 0; party < kParties; ++party) {
    // With the party's own keys fixed, the first keystream that it lacks decides every label anew.
    const Numbers other =
        run_program(program, {.redrawn = streams_hidden_from(party, honest).at(0)}).reveal(63);
    const Numbers first = honest.reveal(63);
    EXPECT_NEAR(
        std::inner_product(first.begin(), first.end(), other.begin(), 0, std::plus(), std::not_equal_to()),
        32, 14);
  }
}

TEST(Terms, CountWhatTheCapsAllowOfAnyWords) {
  constexpr std::size_t kTokens = 19;
  constexpr std::size_t kRecords = 40;
  for (const auto& [vocabulary, cap, repeats] : {std::tuple{16, 5, 1}, {11, 7, 2}, {31, 99, 99}}) {
    const ReleasePlan plan(
        {.statistic = Statistic::terms, .promise = kOrdinary, .term_cap = cap, .term_repeats = repeats},
        {.tokens = kTokens, .vocabulary = static_cast<std::size_t>(vocabulary)});
    const Words words = {.ids = any_words(kRecords * kTokens, vocabulary), .lengths = any_words(kRecords, 2)};
    Numbers expected;
    for (std::size_t record = 0; record < kRecords; ++record) {
      Numbers counts(std::size_t{1} << index_bits(vocabulary + 1));
      const std::size_t tokens = std::min(kTokens, low_bits(words.lengths[record] - 1, 5) + 1);
      int counted = 0;
      for (std::size_t token = 0; token < tokens && counted < cap; ++token) {
        std::int64_t& count = counts[static_cast<Word>(words.ids[record * kTokens + token]) % counts.size()];
        if (count == repeats) continue;
        ++count;
        ++counted;
      }
      for (int id = 0; id < vocabulary; ++id) expected.push_back(counts[id] << kGridFraction);
    }
    EXPECT_EQ(contributions(plan, kRecords, words), expected) << vocabulary;
  }
}

TEST(Attention, WeighsRecordsByTheirLikenessToTheQuery) {
  const Query query = {.statistic = Statistic::attention,
                       .promise = kNearlyExact,
                       .clipping = {{2}},
                       .saturation = 0.8,
                       .temperature = 0.5};
  KnownRecords records = {.query = {100, 0}};
  Values sum(2);
  double total = 0;
  for (; records.count < 111; ++records.count) {
    const double angle = static_cast<double>(records.count) / 30;
    const double size = 0.1 + static_cast<double>(records.count % 5);
    records.vectors.insert(records.vectors.end(), {size * std::cos(angle), size * std::sin(angle)});
    const double weight = std::min(1.0, std::exp((std::cos(angle) - 0.8) / 0.5));
    total += weight;
    sum[0] += weight * std::min(size, 2.0) * std::cos(angle);
    sum[1] += weight * std::min(size, 2.0) * std::sin(angle);
  }
  const Answer attended = answer({query, {2, kFormat}}, records);
  EXPECT_NEAR(attended.weight / total, 1, 0.005);
  EXPECT_THAT(attended.values, Pointwise(DoubleNear(0.003), Values{sum[0] / total, sum[1] / total}));
}

TEST(Attention, NoWeightFailsItsCheckAtEitherEnd) {
  const Query query = {.statistic = Statistic::attention,
                       .promise = kOrdinary,
                       .clipping = {{1}},
                       .saturation = 0.9,
                       .temperature = 0.01};
  Words words = {.query = {65536, 0}};
  for (int i = 0; i < 400; ++i)
    words.vectors.insert(words.vectors.end(),
                         {to_fixed(std::cos(i / 127.0), 16), to_fixed(std::sin(i / 127.0), 16)});
  const Numbers sums = contributions({query, {2, kFormat}}, 400, words);
  for (int i = 0; i < 400; ++i) {
    EXPECT_NEAR(from_fixed(sums[3 * i + 2] + kWeightCentre, 16),
                std::min(1.0, std::exp((std::cos(i / 127.0) - 0.9) / 0.01)), 0.005);
  }
}

TEST(CutLayer, NoisesTheStateAndGivesRowsOfANormsLength) {
  constexpr std::size_t kWidth = 16;
  const Source source = {kWidth, {.bits = 16, .fraction = 12}, 4};
  const KnownRecords ones = {100, Values(6400, 1)};
  for (const double epsilon : {1e-3, 1.0, 1e6}) {
    const ReleasePlan plan({Statistic::state, {epsilon, 1e-5}}, source);
    const Answer state = answer(plan, ones);
    for (std::size_t first = 0; first < state.values.size(); first += kWidth)
      ASSERT_NEAR(length<double>({&state.values[first], kWidth}), 4, 0.005) << epsilon;
    for (int party = 0; party < kParties; ++party) {
      const double left = root_mean_square(answer(plan, ones, {.colluder = party}).values, 1);
      EXPECT_NEAR(left * std::numbers::sqrt3 / state.noise_std, 1, 0.06) << epsilon;
    }
  }
  const ReleasePlan plan({Statistic::state, kNearlyExact}, source);
  EXPECT_LT(root_mean_square(answer(plan, ones).values, 1), 0.03);
  EXPECT_LT(root_mean_square(answer(plan, {1, Values(64, 1.01)}, {.colluder = 0}).values), 0.03);
}

TEST(MaskedCurator, APartyAndTheReceiverSeeOnlyPadsAndTheAnswer) {
  const Words words = {{1 << 17, -77}, {3, 8}, {2}, {1 << 16, 0}};
  for (const Statistic statistic :
       {Statistic::mean, Statistic::attention, Statistic::labels, Statistic::terms, Statistic::label}) {
    const ReleasePlan plan({statistic, kOrdinary, {{1}}}, {2, kFormat, 2, 9});
    const Program program = [&](masked::Session& session) {
      MaskedCurator curator(session, keys_of(session.party()), plan);
      return curator.noised(curator.sums(share(session, 1, words), 1)).words;
    };
    for (int party = 0; party < kParties; ++party)
      EXPECT_EQ(audit(program, {.party = party, .result_bits = 63}), "") << statistic_name(statistic);
  }
}

TEST(MaskedCurator, StoredSharesArriveUnderAPad) {
  const Numbers secret = numbers_below(1 << 20, 8);
  const auto stored = [&](std::size_t component) -> Program {
    return [&, component](masked::Session& session) {
      return session.replicate(as_terms(masked_of(session, secret, 63, 0)))[component];
    };
  };
  const Transcript first = run_program(stored(0));
  const Transcript second = run_program(stored(1));
  EXPECT_EQ(first.reveal(63), secret);
  EXPECT_EQ(first.traffic.bytes, 3 * 8 * secret.size());
  EXPECT_EQ(first.traffic.rounds, 1);
  for (int party = 0; party < kParties; ++party) {
    EXPECT_EQ(second.views[party].result, first.views[next_party(party)].result);
    EXPECT_EQ(audit(stored(0), {.party = party, .bit_by_bit = true}), "");
    EXPECT_NE(audit(stored(0), {.party = party, .removed = streams_hidden_from(party, first).at(0)}), "");
  }
}

}  // namespace
}  // namespace tercet::privacy
