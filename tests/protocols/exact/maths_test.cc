// The maths layer against plain arithmetic. Long sweeps run on cleartext, and shares must give the same bits.

#include <gmock/gmock.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "core/fixed_point.h"
#include "protocols/clear/sampler.h"
#include "protocols/exact/maths/attention.h"
#include "protocols/exact/maths/functions.h"
#include "protocols/exact/maths/inputs.h"
#include "protocols/exact/maths/norm.h"
#include "protocols/exact/maths/ranking.h"
#include "protocols/exact/maths/sampling.h"
#include "protocols/numerics.h"
#include "tests/protocols/rig/exact_rig.h"
#include "tests/support/paths.h"

namespace tercet::test {
namespace {

using exact::Fixed;

std::int64_t power(int exponent) {
  return std::int64_t{1} << exponent;
}

/// In the narrowest ring that it may have.
Fixed fixed(ExactParty& party, const Numbers& x, const Format& format) {
  return {party.number(x, format.bits + 1), format};
}

Numbers every_number(std::int64_t first, std::int64_t end) {
  Numbers numbers(end - first);
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

Numbers rounded(Numbers x, int drop) {
  for (std::int64_t& each : x) each = drop <= 0 ? each * power(-drop) : (each + power(drop - 1)) >> drop;
  return x;
}

TEST(ExactRounding, IsToTheNearestWithHalvesUpAtEveryWidth) {
  const std::pair<Format, Format> cases[] = {{{8, 3}, {6, 0}},   {{8, 3}, {8, 3}},    {{8, 3}, {12, 7}},
                                             {{3, 9}, {2, 0}},   {{59, 30}, {30, 0}}, {{59, 1}, {59, 0}},
                                             {{59, 57}, {3, 0}}, {{60, 0}, {60, 0}}};
  for (const auto& [from, to] : cases) {
    const Numbers x = from.bits <= 8 ? every_number(1 - power(from.bits - 1), power(from.bits - 1))
                                     : numbers_below(power(from.bits - 1), 111);
    for (const int ring : {to.bits + 1, 64}) {
      const auto program = [&, from = from, to = to](ExactParty& party) {
        party.show(round(party.scheme, fixed(party, x, from), to, ring).number);
      };
      EXPECT_EQ(same_everywhere(program), rounded(x, from.fraction - to.fraction))
          << from.bits << " to " << to.bits;
    }
  }
}

TEST(ExactRounding, HoldsBeyondATilesEnd) {
  const Numbers x = numbers_below(1 << 2, exact::kTileElements + 1);
  const auto program = [&](ExactParty& party) {
    const Fixed y = round(party.scheme, {from_ring(party.scheme, party.words(x), 3, 4), {3, 1}}, {3, 0}, 4);
    party.show(to_ring(party.scheme, y, 5));
  };
  // Under aby3 this fills more than one proof.
  EXPECT_TRUE((full_run() ? same_everywhere(program) : run_exact(Protocol::bgw, program).values) ==
              rounded(x, 1));
}

TEST(ExactComparison, SelectsTheRowsThatAreNotNegative) {
  for (const int bits : {2, 19, 60}) {
    const Numbers signs = numbers_below(power(bits - 1), 111);
    const Numbers rows = numbers_below(power(59), 3 * signs.size(), 2);
    Numbers expected;
    for (std::size_t i = 0; i < rows.size(); ++i) expected.push_back(signs[i / 3] >= 0 ? rows[i] : 0);
    const auto program = [&](ExactParty& party) {
      const exact::Bits kept = not_negative(party.scheme, party.number(signs, bits), bits);
      party.show(select(party.scheme, kept, party.number(rows, 60), 60));
    };
    EXPECT_EQ(same_everywhere(program), expected) << bits;
  }
}

struct Curve {
  Activation activation;
  double error;
  double (*truth)(double);
};

TEST(ExactActivation, IsWithinItsErrorAtEveryInputAndAtTheEndsOfEveryFormat) {
  const Curve curves[] = {
      {Activation::gelu, 0.0007, [](double x) { return x * (1 + std::erf(x / std::numbers::sqrt2)) / 2; }},
      {Activation::gelu_tanh, 0.0007,
       [](double x) { return x / (1 + std::exp(-1.5957691216 * x * (1 + 0.044715 * x * x))); }},
      {Activation::silu, 0.0012, [](double x) { return x * (1 + std::tanh(x / 2)) / 2; }},
      {Activation::relu, 0, [](double x) { return (x + std::abs(x)) / 2; }},
      {Activation::tanh, 0.0007, [](double x) { return 1 - 2 / (std::exp(2 * x) + 1); }}};
  for (const Curve& curve : curves) {
    for (const int bits : {2, 13, 15, 18, 39}) {
      const Format format = {bits, kActivationFraction};
      const bool sweeps = bits == 18;
      const Numbers x = sweeps ? every_number(1 - power(17), power(17)) : numbers_below(power(bits - 1), 111);
      const auto program = [&](ExactParty& party) {
        party.show(activate(party.scheme, fixed(party, x, format), curve.activation, format, 45));
      };
      const Numbers y = sweeps ? run_clear(program) : same_everywhere(program);
      double worst = 0;
      for (std::size_t i = 0; i < x.size(); ++i)
        worst = std::max(worst, std::abs(from_fixed(y.at(i), 12) - curve.truth(from_fixed(x[i], 12))));
      EXPECT_LE(worst, curve.error) << static_cast<int>(curve.activation) << " in " << bits << " bits";
    }
  }
}

TEST(ExactPowers, AreWithinTheirErrorAtEveryExponent) {
  for (const auto& [width, fraction] : {std::pair{1, 15}, {4, 15}, {7, 14}, {6, 29}, {23, 16}}) {
    const bool sweeps = width == 6 || width == 7;
    Numbers parts;
    Numbers wholes;
    Numbers mosts;
    for (const std::int64_t number :
         sweeps ? every_number(0, 40 << 10) : numbers_below(power(width + 10), 111)) {
      const std::int64_t gap = std::abs(number) >> 10;
      parts.push_back(std::abs(number) % 1024);
      wholes.push_back(number % 3 == 0 ? 0 : power(width) - 1 - gap);
      mosts.push_back(wholes.back() + gap);
    }
    const auto program = [&, width = width, fraction = fraction](ExactParty& party) {
      const std::array bits = {party.bits(parts, exact::kExponentFraction), party.bits(wholes, width),
                               party.bits(mosts, width)};
      party.show(powers_of_two(party.scheme, bits[0], bits[1], bits[2], fraction, 40));
    };
    const Numbers y = sweeps ? run_clear(program) : same_everywhere(program);
    for (std::size_t i = 0; i < parts.size(); ++i) {
      const double expected =
          std::exp2(static_cast<double>(fraction + wholes[i] - mosts[i]) + from_fixed(parts[i], 10));
      ASSERT_NEAR(static_cast<double>(y.at(i)), expected, 0.5 + 0.00007 * expected) << width << ", " << i;
    }
  }
}

TEST(ExactInverse, IsWithinItsErrorInEveryOctave) {
  for (const exact::Inverse inverse : {exact::Inverse{false, 1, 0, 16},
                                       {true, 1, 0, 16},
                                       {true, 0.999, 1, 16},
                                       {false, 1, 0, 1},
                                       {false, 1, 15, 39},
                                       {true, 27.7, 23, 60},
                                       {true, 1.99999, 40, 59}}) {
    const bool sweeps = inverse.width == 16;
    Numbers x;
    for (int place = inverse.least_log2; place < inverse.width; ++place) {
      for (const std::int64_t rest :
           sweeps ? every_number(0, power(place))
                  : Numbers{0, power(place) / 4100, power(place) / 3, power(place) - 1})
        x.push_back(power(place) + rest);
    }
    const auto program = [&](ExactParty& party) {
      party.show(invert(party.scheme, party.number(x, inverse.width), inverse, 60));
    };
    const Numbers y = sweeps ? run_clear(program) : same_everywhere(program);
    double worst = 0;
    for (std::size_t i = 0; i < x.size(); ++i) {
      const double divisor = std::pow(x[i], inverse.square_root ? 0.5 : 1);
      worst = std::max(worst,
                       std::abs(from_fixed(y.at(i), inverse.fraction()) * divisor / inverse.numerator - 1));
    }
    EXPECT_LE(worst, 0.0002) << inverse.numerator << " in " << inverse.width << " bits";
  }
}

TEST(ExactRanking, GivesTheLargestOfRunsOfAnyLength) {
  for (const auto& [count, width] :
       {std::pair<std::size_t, int>{1, 1}, {1, 33}, {2, 3}, {3, 9}, {19, 7}, {64, 9}}) {
    exact::Runs runs;
    for (const std::size_t length : {19, 1, 2, 64, 111, 65, 3}) runs.append(length);
    Numbers keys = numbers_below(power(width), runs.elements());
    for (std::int64_t& key : keys) key &= power(width) - 1;
    Numbers expected;
    for (std::size_t run = 0; run < runs.count(); ++run) {
      Numbers sorted(&keys[runs.starts()[run]], &keys[runs.starts()[run]] + runs.length(run));
      std::ranges::sort(sorted, std::greater());
      sorted.resize(count);
      expected.insert(expected.end(), sorted.begin(), sorted.end());
    }
    const auto program = [&, count = count, width = width](ExactParty& party) {
      party.show(largest(party.scheme, party.bits(keys, width), runs, count));
    };
    EXPECT_EQ(same_everywhere(program), expected) << count;
  }
}

TEST(ExactSampling, PicksWhatTheClearSamplerDoesWithTiesAndAtEitherEndOfTheDraws) {
  constexpr Format kLogits = {.bits = 30, .fraction = 22};
  constexpr std::int64_t kLast = (1 << kDrawBits) - 1;
  const Numbers draws = {0, 1 << 19, 1234567, 3'000'000, kLast};
  for (const std::size_t vocabulary : {1, 2, 19, 111}) {
    // Eighths, so that many are equal, and near enough for every weight to count.
    Numbers logits = numbers_below(16, draws.size() * vocabulary);
    std::vector<float> floats;
    for (std::int64_t& logit : logits)
      floats.push_back(static_cast<float>(from_fixed(logit = (logit - 900) * power(19), 22)));
    for (const Sampling sampling : {Sampling{}, {0.8, 0}, {0.7, 1}, {1, 5}, {kMostTemperature, 17}}) {
      if (std::cmp_greater_equal(sampling.top_k, vocabulary)) continue;  // A client then asks for no limit.
      const auto program = [&](ExactParty& party) {
        const Fixed rows = fixed(party, logits, kLogits);
        party.show(sample(party.scheme, rows, sampling, party.words(draws)));
      };
      const Numbers tokens = vocabulary < 100 || full_run() ? same_everywhere(program) : run_clear(program);
      for (std::size_t row = 0; row < draws.size(); ++row) {
        // A draw within a thousandth of a boundary may fall on either side.
        const auto pick = [&](std::int64_t shift) {
          return choose_token(std::span(floats).subspan(row * vocabulary, vocabulary), sampling,
                              std::clamp<std::int64_t>(draws[row] + shift, 0, kLast));
        };
        const bool is_end = draws[row] % kLast == 0;
        EXPECT_THAT(low_bits(tokens.at(row), index_bits(vocabulary)),
                    testing::AnyOf(pick(0), pick(is_end ? 0 : -4000), pick(is_end ? 0 : 4000)))
            << vocabulary << " at " << sampling.temperature << ", top " << sampling.top_k << ", row " << row;
      }
    }
  }
}

TEST(ExactInputs, AnyWordsGiveARowOfTheTableAndALengthInRange) {
  const Numbers words = numbers_below(INT64_MAX, 19);
  for (const std::size_t rows : {1, 2, 19, 64, 65, 989}) {
    const Numbers table = numbers_below(power(39), 3 * rows);
    Numbers expected;
    for (const std::int64_t word : words) {
      for (std::size_t column = 0; column < 3; ++column)
        expected.push_back(table[column * rows + low_bits(word, index_bits(rows)) % rows]);
    }
    for (const std::int64_t word : words) {
      for (std::size_t token = 0; token < rows; ++token)
        expected.push_back(token > low_bits(word - 1, index_bits(rows)) ? 1 : 0);
    }
    const auto program = [&](ExactParty& party) {
      const exact::Number shared = party.words(words);
      party.show(look_up_rows(party.scheme, shared, party.number(table, 40), rows, 40));
      party.show(padding_after(party.scheme, shared, rows));
    };
    EXPECT_EQ(same_everywhere(program), expected) << rows;
  }
}

TEST(ExactMean, IgnoresPaddingAndHoldsAtTheEndsOfItsFormat) {
  constexpr Format kRows = {.bits = 20, .fraction = 12};
  for (const std::size_t tokens : {1, 19, 64, 111}) {
    const std::array<std::size_t, 3> lengths = {tokens, 1, tokens / 2 + 1};
    Numbers x = numbers_below(power(19), 3 * lengths.size() * tokens);
    Numbers padding;
    std::vector<double> expected(3 * lengths.size());
    for (std::size_t row = 0; row < lengths.size() * tokens; ++row) {
      x[3 * row] = power(19) - 1;
      x[3 * row + 1] = 1 - power(19);
      const std::size_t length = lengths.at(row / tokens);
      padding.push_back(row % tokens < length ? 0 : 1);
      for (std::size_t column = 0; column < 3 && padding.back() == 0; ++column)
        expected[row / tokens * 3 + column] +=
            4 * static_cast<double>(x[3 * row + column]) / static_cast<double>(length);
    }
    const Numbers means = same_everywhere([&](ExactParty& party) {
      const Fixed rows = fixed(party, x, kRows);
      party.show(mean(party.scheme, rows, party.bits(padding, 1), tokens, {23, 14}, 24));
    });
    for (std::size_t i = 0; i < expected.size(); ++i)
      EXPECT_NEAR(static_cast<double>(means.at(i)), expected[i], 1 + 0.0002 * std::abs(expected[i]))
          << tokens;
  }
}

/// `program` takes so many copies of one input. Their results must not depend on the tile that they fall in.
void expect_same_in_tiles(std::size_t copies, const std::function<void(ExactParty&, std::size_t)>& program) {
  const Numbers one = run_clear([&](ExactParty& party) { program(party, 1); });
  const Numbers all = run_clear([&](ExactParty& party) { program(party, copies); });
  ASSERT_EQ(all.size(), copies * one.size());
  for (std::size_t i = 0; i < all.size(); ++i) ASSERT_EQ(all[i], one[i % one.size()]) << i;
}

TEST(ExactTiles, ChangeNoBitOfAnActivationANormALookupOrASample) {
  static constexpr Format kRows = {.bits = 16, .fraction = 12};
  static constexpr std::size_t kWidth = 989;
  constexpr std::size_t kCopies = exact::kTileElements / (3 * kWidth) + 1;
  const auto repeated = [](ExactParty& party, std::size_t count, std::size_t copies) {
    return party.scheme.gather(party.number(numbers_below(1 << 15, count + 7)).slice(7, count),
                               {{copies, 0}, {count, 1}});
  };
  expect_same_in_tiles(kCopies, [&](ExactParty& party, std::size_t copies) {
    const Fixed hidden = {
        activate(party.scheme, {repeated(party, 3 * kWidth, copies), kRows}, Activation::gelu, kRows, 64),
        kRows};
    party.show(norm(party.scheme, hidden, kWidth, {1e-5, 7}, fit_norm(kRows, kWidth, kRows), 64));
  });
  expect_same_in_tiles(kCopies, [&](ExactParty& party, std::size_t copies) {
    const exact::Number draws = party.scheme.affine(repeated(party, 3, copies), 12345);
    party.show(sample(party.scheme, {repeated(party, 3 * kWidth, copies), kRows}, {1, 0}, draws));
  });
  expect_same_in_tiles(12 * kCopies + 1, [&](ExactParty& party, std::size_t copies) {
    party.show(
        look_up_rows(party.scheme, repeated(party, 3, copies), repeated(party, kWidth, 1), kWidth, 64));
  });
}

/// One head of width 1, whose query i sees the keys up to `first` + i. Gives the greatest error in a value.
double attention_error(std::size_t first, std::size_t queries,
                       const std::function<Numbers(const ExactProgram&)>& run) {
  const std::size_t keys = first + queries;
  // The widest weights and values that a plan may have for 2^16 keys.
  const AttentionFormats formats = {{16, 14}, {15, 12}, {20, 12}, {19, 12}, {24, 22}, {20, 12}};
  const Numbers q = numbers_below(1 << 15, queries);
  const Numbers k = numbers_below(1 << 14, keys, 2);
  Numbers v = numbers_below(1 << 16, keys, 3);
  for (std::int64_t& value : v) value = 520'000 - std::abs(value);
  const Numbers contexts = run([&](ExactParty& party) {
    const exact::Heads head = {{1, queries, keys, 1},
                               party.number(q),
                               party.number(k),
                               party.number(v),
                               [&](std::size_t query) { return first + query + 1; },
                               party.bits({0}, 1),
                               [](std::size_t /*head*/, std::size_t /*key*/) { return exact::kNowhere; }};
    party.show(attend(party.scheme, {&head, 1}, formats, 21));
  });
  double worst = 0;
  for (std::size_t query = 0; query < queries; ++query) {
    double sum = 0;
    double total = 0;
    for (std::size_t key = 0; key <= first + query; ++key) {
      const double weight = std::exp2(from_fixed(q[query] * k[key], 26));
      sum += weight * static_cast<double>(v[key]);
      total += weight;
    }
    worst = std::max(worst, std::abs(static_cast<double>(contexts.at(query)) * total / sum - 1));
  }
  return worst;
}

TEST(ExactAttention, HoldsOverTilesOfRaggedRowsAndAtTheLongestContextInTheField) {
  EXPECT_LT(attention_error(0, 701, run_clear), 0.0003);
  const auto in_the_field = [](const ExactProgram& program) {
    return run_exact(Protocol::bgw, program).values;
  };
  EXPECT_LT(attention_error((1 << 16) - 3, 3, in_the_field), 0.0003);
}

}  // namespace
}  // namespace tercet::test
