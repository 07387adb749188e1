// Releases under the exact engines. Under the rig's keys they must all give the same bits, noise included.

#include "privacy/exact/curator.h"

#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "core/fixed_point.h"
#include "privacy/exact/bounding.h"
#include "tests/protocols/rig/exact_rig.h"

namespace tercet::privacy {
namespace {

using namespace test;
using testing::DoubleNear;
using testing::Pointwise;
using Values = std::vector<double>;

constexpr Format kFormat = {.bits = 24, .fraction = 16};
constexpr Promise kOrdinary = {1, 1e-5};
constexpr Promise kNearlyExact = {1e6, 1e-5};

struct Words {
  Numbers vectors;
  Numbers ids;
  Numbers lengths;
  Numbers query;
};

ExactRecords share(ExactParty& party, std::size_t count, const Words& words) {
  const auto of = [&](const Numbers& numbers) {
    return numbers.empty() ? exact::Number{} : party.words(numbers, kReleaseRing);
  };
  return {count, of(words.vectors), of(words.ids), of(words.lengths), of(words.query)};
}

/// What each of `groups` would add to the sums, on the grid and with no noise. By default a group is a
/// record.
Numbers contributions(const ReleasePlan& plan, std::size_t count, const Words& words,
                      std::size_t groups = 0) {
  return same_on_shares([&](ExactParty& party) {
    ExactCurator curator(party.scheme, keys_of(party.index), plan);
    party.show(curator.sums(share(party, count, words), groups == 0 ? count : groups));
  });
}

/// The rig's keys, but with another in place of that of parties `key` and `key` + 1.
PairKeys keys_with(int party, std::optional<int> key) {
  PairKeys keys = keys_of(party);
  if (key == party) keys.next = derive_key("another", keys.next);
  if (key == previous_party(party)) keys.previous = derive_key("another", keys.previous);
  return keys;
}

/// A release of each record, whose noise and coins have one key replaced, or none.
ExactProgram release(const ReleasePlan& plan, const Numbers& vectors, std::optional<int> key = {}) {
  return [&plan, vectors, key](ExactParty& party) {
    ExactCurator curator(party.scheme, keys_with(party.index, key), plan);
    const Format& format = plan.source().format;
    const std::size_t count = vectors.size() / plan.source().width;
    if (plan.query().statistic != Statistic::state)
      return party.show(curator.noised(curator.sums(share(party, count, {vectors}), count)));
    party.show(curator.cut({party.number(vectors, format.bits + 1), format}, 40).number);
  };
}

/// Words of every magnitude, most of them far outside any format.
Numbers any_words(std::size_t count, int seed) {
  return numbers_below(std::int64_t{1} << 62, count, seed);
}

double length(const Numbers& numbers, std::size_t first, std::size_t count) {
  double squares = 0;
  for (std::size_t i = first; i < first + count; ++i) squares += std::pow(numbers.at(i), 2);
  return std::sqrt(squares);
}

/// The root mean square of their differences.
double distance(Numbers a, const Numbers& b) {
  std::ranges::transform(a, b, a.begin(), std::minus());
  return length(a, 0, a.size()) / std::sqrt(a.size());
}

TEST(ExactClipping, KeepsShortVectorsAndShortensLongOnesAtEveryScale) {
  constexpr std::size_t kWidth = 19;
  for (const double clip : {0.003, 1.0, 40.0, 1e4}) {
    const ReleasePlan plan({Statistic::vector, kOrdinary, {{clip}}}, {kWidth, kFormat});
    Numbers rows(2 * kWidth);
    std::fill_n(rows.begin(), kWidth, (1 << 23) - 1);
    for (int row = 0; row < 35; ++row) {
      const double scale = std::min(127.0, clip * std::exp2(row / 2.0 - 6));
      for (const std::int64_t each : numbers_below(1 << 20, kWidth, row))
        rows.push_back(to_fixed(scale * from_fixed(each, 20), 16));
    }
    const Numbers clipped = contributions(plan, 37, {rows});
    for (std::size_t first = 0; first < rows.size(); first += kWidth) {
      const double factor = std::min(1.0, clip * 65536 / length(rows, first, kWidth));
      const Values restored =
          restore(plan.query().clipping, plan.clip(), Values(&clipped[first], &clipped[first] + kWidth));
      for (std::size_t i = 0; i < kWidth; ++i)
        ASSERT_NEAR(restored[i], factor * from_fixed(rows[first + i], 16), 0.001 * clip)
            << clip << ", " << first;
    }
  }
}

TEST(ExactClipping, EachStructureIsUndoneByTheReceiver) {
  const std::pair<Clipping, Values> cases[] = {{{{2.5, 2}}, {1.5, 2, 1, -1}},
                                               {{{1}, {3, 0, 1, -1}}, {3, 1, 1, -1}},
                                               {{{1}, {}, {3, 4, 1, 1}}, {1.5, 2, 0.5, -0.5}},
                                               {{{6}, {}, {}, {0.6, 0.8, 0, 0}}, {3, 4, 0, 0}},
                                               {{{5}, {0, 7, 0, 0}, {1, 0, 1, 0}}, {3, 7, 1, 0}}};
  for (const auto& [clipping, expected] : cases) {
    const ReleasePlan plan({Statistic::mean, kOrdinary, clipping}, {4, kFormat});
    const Numbers sums = contributions(plan, 1, {{3 << 16, 4 << 16, 1 << 16, -(1 << 16)}});
    EXPECT_THAT(restore(clipping, plan.clip(), Values(sums.begin(), sums.end())),
                Pointwise(DoubleNear(0.2), expected));
  }
}

TEST(ExactClipping, TheCheckIsExactAndHoldsForAnyWords) {
  Numbers rows = {3000, 4000, 0, 3000, 4000, 1, -5000, 0, 0, 0, -5001, 0, -65536, -65536, -65536};
  for (const Numbers& more : {any_words(600, 1), numbers_below(5000, 300)}) {
    for (const std::int64_t each : more) rows.push_back(each);
  }
  rows.insert(rows.end(), {3000 + (1 << 17), 7 - (1 << 17), std::int64_t{1} << 32});
  Numbers expected;
  for (const std::int64_t each : rows) expected.push_back(to_signed(each, kGridFormat.bits));
  for (std::size_t first = 0; first < rows.size(); first += 3) {
    if (length(expected, first, 3) > 5000) std::fill_n(&expected[first], 3, 0);
  }
  const auto program = [&](ExactParty& party) {
    party.show(zero_if_long(party.scheme.ring(), {party.words(rows, kReleaseRing), kGridFormat}, kGridFormat,
                            3, Numbers{5000}));
  };
  EXPECT_EQ(same_on_shares(program), expected);
}

TEST(ExactClipping, BoundsARecordOfAnyWords) {
  constexpr std::size_t kRecords = 200;
  for (const Statistic statistic : {Statistic::mean, Statistic::attention}) {
    const ReleasePlan plan({statistic, kOrdinary, {{4, 1}}}, {4, kFormat});
    const Words words = {.vectors = any_words(4 * kRecords, 1), .query = any_words(4, 2)};
    for (const Protocol protocol : kExactProtocols) {
      const Numbers sums = run_exact(protocol, [&](ExactParty& party) {
                             ExactCurator curator(party.scheme, keys_of(party.index), plan);
                             party.show(curator.sums(share(party, kRecords, words), kRecords));
                           }).values;
      for (std::size_t first = 0; first < sums.size(); first += plan.outputs()) {
        EXPECT_LE(length(sums, first, 2), plan.clip().radii[0]);
        EXPECT_LE(length(sums, first + 2, 2), plan.clip().radii[1]);
        EXPECT_LE(length(sums, first + 4, plan.outputs() - 4), 32768);
      }
    }
  }
}

TEST(ExactNoise, HasTheStatedVarianceAndAFullSigmaBeyondAnyOnePartysKeys) {
  const ReleasePlan plan({Statistic::vector, kOrdinary, {{2}}}, {4, kFormat});
  const auto release_twice = [&](std::optional<int> key) {
    return [&, key](ExactParty& party) {
      ExactCurator curator(party.scheme, keys_with(party.index, key), plan);
      for (int i = 0; i < 2; ++i)
        party.show(curator.noised(party.words(Numbers(4000, 1 << 30), kReleaseRing)));
    };
  };
  const Numbers seen = same_on_shares(release_twice({}));
  EXPECT_NEAR(distance(seen, Numbers(8000, 1 << 30)) / plan.sigma(), std::numbers::sqrt3, 0.06);
  EXPECT_NEAR(distance({&seen[0], &seen[4000]}, {seen.begin() + 4000, seen.end()}) / plan.sigma(),
              std::sqrt(6), 0.12);
  // With a party's own keys fixed, two samples of the third differ by sqrt(2) sigmas.
  for (int key = 0; key < kParties; ++key) {
    const Numbers other = run_exact(kExactProtocols.at(key), release_twice(key)).values;
    EXPECT_NEAR(distance(other, seen) / plan.sigma(), std::numbers::sqrt2, 0.05) << key;
  }
}

TEST(ExactLabels, CountEachRecordOnceAtMost) {
  const ReleasePlan plan({Statistic::labels, kOrdinary}, {3, kFormat});
  constexpr std::int64_t kEnd = (1 << 23) - 1;
  const Words words = {{kEnd - 8, 0, kEnd, -kEnd, -kEnd, 8 - kEnd, 8, 0, 0, 0, 0, 0, -9, 0, -9, 0, 0, 99}};
  EXPECT_EQ(contributions(plan, 6, words, 2), (Numbers{1 << 16, 0, 2 << 16, 1 << 16, 1 << 16, 1 << 16}));
  const Numbers counts = contributions(plan, 200, {any_words(600, 1)});
  for (std::size_t first = 0; first < counts.size(); first += 3)
    EXPECT_THAT(std::span(&counts[first], 3), testing::UnorderedElementsAre(0, 0, 65536));
}

TEST(ExactLabels, ACoinForcesItsLabelOrLeavesTheTruth) {
  const ReleasePlan plan({Statistic::label, {1, 0}}, {3, kFormat});
  const auto forcing = static_cast<std::int64_t>(plan.forcing());
  Numbers truths;
  Numbers coins;
  Numbers expected;
  for (std::int64_t i = 0; i < 27; ++i) {
    const std::int64_t coin =
        i / 3 == 8 ? (std::int64_t{1} << kCoinBits) - 1 : (i / 3 + 1) / 2 * forcing - i / 3 % 2;
    truths.push_back(i % 3);
    coins.push_back(coin + (i << kCoinBits));
    const std::int64_t forced = (coin & ((std::int64_t{1} << kCoinBits) - 1)) / forcing;
    expected.push_back(forced < 3 ? forced : i % 3);
  }
  const auto program = [&](ExactParty& party) {
    const exact::Number shared = party.words(truths, kReleaseRing);
    party.show(randomise(party.scheme.ring(), shared, party.words(coins), plan));
  };
  EXPECT_EQ(same_on_shares(program), expected);
}

TEST(ExactLabels, RandomisedResponseHasItsOddsAndACoinThatNoPartyKnows) {
  constexpr int kRecords = 1500;
  const ReleasePlan plan({Statistic::label, {1, 0}}, {3, kFormat});
  Numbers vectors;
  for (int i = 0; i < kRecords; ++i) vectors.insert(vectors.end(), {0, 1 << 16, -(1 << 16)});
  const Numbers labels = same_on_shares(release(plan, vectors));
  Values shares(3);
  for (const std::int64_t label : labels) shares.at(label) += 1.0 / kRecords;
  EXPECT_THAT(shares, Pointwise(DoubleNear(0.04), Values{0.2119, 0.5761, 0.2119}));
  for (int key = 0; key < kParties; ++key) {
    const Numbers other = run_exact(Protocol::replicated, release(plan, vectors, key)).values;
    const int alike =
        std::inner_product(labels.begin(), labels.end(), other.begin(), 0, std::plus(), std::equal_to());
    EXPECT_NEAR(alike, kRecords * (0.5761 * 0.5761 + 2 * 0.2119 * 0.2119), 70) << key;
  }
}

TEST(ExactTerms, CountWhatTheCapsAllowOfAnyWords) {
  constexpr std::size_t kRecords = 20;
  for (const auto& [tokens, vocabulary, cap, repeats] :
       {std::array<int, 4>{19, 16, 5, 1}, {16, 11, 7, 2}, {19, 31, 99, 99}, {2, 8, 1, 1}}) {
    const ReleasePlan plan(
        {.statistic = Statistic::terms, .promise = kOrdinary, .term_cap = cap, .term_repeats = repeats},
        {.tokens = static_cast<std::size_t>(tokens), .vocabulary = static_cast<std::size_t>(vocabulary)});
    const Words words = {.ids = any_words(kRecords * tokens, vocabulary), .lengths = any_words(kRecords, 2)};
    Numbers expected(kRecords / 2 * vocabulary);
    for (std::size_t record = 0; record < kRecords; ++record) {
      Numbers counts(std::size_t{1} << index_bits(vocabulary + 1));
      const std::size_t present =
          std::min<Word>(tokens, low_bits(words.lengths[record] - 1, index_bits(tokens)) + 1);
      int counted = 0;
      for (std::size_t token = 0; token < present && counted < cap; ++token) {
        std::int64_t& count = counts[static_cast<Word>(words.ids[record * tokens + token]) % counts.size()];
        if (count == repeats) continue;
        ++count;
        ++counted;
      }
      for (int id = 0; id < vocabulary; ++id)
        expected[record / 2 * vocabulary + id] += counts[id] << kGridFraction;
    }
    EXPECT_EQ(contributions(plan, kRecords, words, kRecords / 2), expected) << vocabulary;
  }
}

TEST(ExactAttention, WeighsRecordsByTheirLikenessAndNoWeightFailsItsCheck) {
  constexpr std::size_t kRecords = 111;
  for (const auto& [saturation, temperature] : {std::pair{0.8, 0.5}, {0.9, 0.01}, {1, 0.01}}) {
    const Query query = {.statistic = Statistic::attention,
                         .promise = kOrdinary,
                         .clipping = {{2}},
                         .saturation = saturation,
                         .temperature = temperature};
    const auto angle = [](std::size_t i) {
      return std::numbers::pi * std::pow(static_cast<double>(i) / 110, 2);
    };
    const auto size = [](std::size_t i) { return 0.9 + static_cast<double>(i % 5); };
    Words words = {.query = {100 << 16, 0}};
    for (std::size_t i = 0; i < kRecords; ++i) {
      for (const double along : {std::cos(angle(i)), std::sin(angle(i))})
        words.vectors.push_back(to_fixed(size(i) * along, 16));
    }
    const ReleasePlan plan(query, {2, kFormat});
    const Numbers sums = contributions(plan, kRecords, words);
    for (std::size_t i = 0; i < kRecords; ++i) {
      const double weight = from_fixed(sums[3 * i + 2] + kWeightCentre, 16);
      EXPECT_NEAR(weight, std::min(1.0, std::exp((std::cos(angle(i)) - saturation) / temperature)), 0.025)
          << i << " at " << saturation;
      const double reach = weight * std::min(size(i), 2.0);
      EXPECT_THAT(
          restore(query.clipping, plan.clip(), Values(&sums[3 * i], &sums[3 * i + 2])),
          Pointwise(DoubleNear(0.003), Values{reach * std::cos(angle(i)), reach * std::sin(angle(i))}));
    }
  }
}

TEST(ExactCut, NoisesTheStateWithEveryKeyAndGivesRowsOfANormsLength) {
  constexpr std::size_t kWidth = 16;
  const Source source = {kWidth, {.bits = 16, .fraction = 12}, 4};
  const Numbers ones(100 * kWidth, 4096);
  for (const double epsilon : {1e-3, 1.0, 1e6}) {
    const ReleasePlan plan({Statistic::state, {epsilon, 1e-5}}, source);
    const Numbers state = same_on_shares(release(plan, ones));
    for (std::size_t first = 0; first < state.size(); first += kWidth)
      ASSERT_NEAR(length(state, first, kWidth) / 4096, 4, 0.005) << epsilon;
  }

  // Little noise survives the norm, but for its part along the row.
  const ReleasePlan plan({Statistic::state, kNearlyExact}, source);
  const auto noised = [&](const Numbers& rows, std::optional<int> key) {
    return run_exact(Protocol::bgw, release(plan, rows, key)).values;
  };
  const Numbers state = noised(ones, {});
  const double sigma = plan.sigma() * std::sqrt(15.0 / 16);
  EXPECT_NEAR(distance(state, ones) / sigma, std::numbers::sqrt3, 0.12);
  for (int key = 0; key < kParties; ++key)
    EXPECT_NEAR(distance(noised(ones, key), state) / sigma, std::numbers::sqrt2, 0.1) << key;

  // Nothing is left of rows that are too long.
  const Numbers only_noise = noised(Numbers(ones.size()), {});
  for (const std::int64_t value : {4137, -32767})
    EXPECT_EQ(noised(Numbers(ones.size(), value), {}), only_noise) << value;
}

}  // namespace
}  // namespace tercet::privacy
