#include "protocols/masked/comparisons.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "protocols/masked/inputs.h"
#include "protocols/masked/top_k.h"
#include "tests/protocols/rig/rig.h"

namespace tercet::test {
namespace {

using namespace masked;

TEST(SignBits, AreExactToBothEndsOfTheRing) {
  for (const int bits : {8, 9, 31, 43, 53, 62}) {
    const Numbers x = numbers_below(std::int64_t{1} << (bits - 1), 3000);
    for (const auto compare : {wide_sign_bits, bits <= 43 ? sign_bits : wide_sign_bits}) {
      const Program program = [&](Session& session) {
        return result_of(session, compare(session, masked_of(session, x, bits, 0), 17));
      };
      const Numbers y = run_program(program).reveal(17);
      for (std::size_t i = 0; i < x.size(); ++i) ASSERT_EQ(y[i], x[i] < 0) << bits << " bits, at " << x[i];
    }
  }
}

TEST(LowPart, TakesAnyWordToItsLowBits) {
  const Numbers x = numbers_below(std::int64_t{1} << 62, 2000);
  const Program program = [&](Session& session) {
    return result_of(session, low_part(session, terms_of(session, x, 0), 22));
  };
  const Numbers y = run_program(program).reveal(63);
  for (std::size_t i = 0; i < x.size(); ++i) ASSERT_EQ(y[i], low_bits(x[i], 22));
}

TEST(RowMax, IsWithinOneOfTheLargest) {
  for (const std::size_t width : {1, 2, 3, 8, 9, 19, 128, 257}) {
    constexpr std::size_t kRows = 40;
    Numbers x = numbers_below(1 << 23, kRows * width);
    std::fill_n(x.end() - width, width, -4096);  // A row of ties.
    const Program program = [&](Session& session) {
      return result_of(session, row_max(session, masked_of(session, x, 26, 12), Rows(kRows, width)));
    };
    const Numbers max = run_program(program).reveal(14);
    for (std::size_t row = 0; row < kRows; ++row) {
      const std::int64_t best = *std::max_element(&x[row * width], &x[row * width] + width);
      ASSERT_LT(std::abs(max[row] * 4096 - best), 4096) << "width " << width << ", row " << row;
    }
  }
}

TEST(Largest, ServesRowsOfEveryLengthAtOnce) {
  std::vector<std::size_t> lengths(300);
  std::iota(lengths.begin(), lengths.end(), 1);
  std::shuffle(lengths.begin(), lengths.end(), std::mt19937(1));
  const Numbers x = numbers_below(1 << 12, std::reduce(lengths.begin(), lengths.end()));
  int rounds = INT_MAX;
  for (const std::size_t worth : {1, 3'000, 30'000, 1'000'000}) {
    const Transcript transcript = run_program([&](Session& session) {
      return result_of(session, largest(session, masked_of(session, x, 14, 0),
                                        Rows(session.device(), lengths), {.round_worth = worth}));
    });
    const Numbers best = transcript.reveal(14);
    auto first = x.begin();
    for (std::size_t row = 0; row < lengths.size(); first += lengths[row++]) {
      ASSERT_EQ(best[row], *std::max_element(first, first + lengths[row])) << "a row of " << lengths[row];
    }
    EXPECT_EQ(transcript.traffic.rounds - 1, largest_cost(300, 300, 14, {.round_worth = worth}).rounds);
    EXPECT_LE(transcript.traffic.rounds, std::exchange(rounds, transcript.traffic.rounds));
  }
}

TEST(Largest, EveryKindOfLevelFindsEachWinnerAndBreaksTies) {
  for (std::size_t width = 2; width <= 16; ++width) {
    Numbers x((width + 1) * width, 7);
    for (std::size_t winner = 0; winner < width; ++winner) x[winner * width + winner] = 8;
    Numbers expected(width, 8);
    expected.push_back(7);
    for (int parts = 0; parts <= 3 && parts < static_cast<int>(width); ++parts) {
      if (parts > 0 && static_cast<int>(width) - 1 > 7 * parts) continue;
      const Transcript transcript = run_program([&](Session& session) {
        return result_of(session, largest_of_groups(session, masked_of(session, x, 6, 0),
                                                    {static_cast<int>(width), parts}, 0));
      });
      EXPECT_EQ(transcript.reveal(6), expected) << width << " in " << parts;
      EXPECT_EQ(transcript.traffic.rounds - 1, parts == 0 ? 3 : 4) << width;
    }
  }
}

TEST(TopK, GivesTheLargestInOrderWithTiesAndAtItsDeclaredCost) {
  constexpr std::size_t kRows = 8;
  for (const TopK& settings : {TopK{2, 1}, {19, 19}, {257, 3}, {2001, 40}}) {
    Numbers x = numbers_below(1 << 13, kRows * settings.width);
    std::fill_n(x.begin(), settings.width, 1 - (1 << 13));  // Ties, just above the filler.
    std::sort(x.end() - settings.width, x.end());           // All of the best in the last groups.
    const Transcript run = run_program([&](Session& session) {
      return result_of(session, top_k(session, masked_of(session, x, 16, 0), settings));
    });
    const Cost cost = top_k_cost(16, settings) * kRows;
    EXPECT_EQ(8 * run.traffic.bytes, cost.online_bits + cost.offline_bits);
    EXPECT_EQ(run.traffic.rounds, cost.rounds + 1);  // With the first wait for the helper.
    Numbers expected;
    for (auto row = x.begin(); row != x.end(); row += settings.width) {
      std::sort(row, row + settings.width, std::greater());
      expected.insert(expected.end(), row, row + settings.count);
    }
    EXPECT_EQ(run.reveal(16), expected) << settings.count << " of " << settings.width;
  }
}

}  // namespace
}  // namespace tercet::test
