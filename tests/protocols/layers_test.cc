#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/fixed_point.h"
#include "protocols/exact/maths/attention.h"
#include "protocols/exact/maths/norm.h"
#include "protocols/masked/attention.h"
#include "protocols/masked/norm.h"
#include "protocols/numerics.h"
#include "tests/protocols/rig/exact_rig.h"

namespace tercet::test {
namespace {

using namespace masked;

class Layers : public testing::TestWithParam<Protocol> {
 protected:
  static Numbers normed(const Numbers& x, const Format& format, std::size_t width, const NormOptions& options,
                        const NormFormats& formats) {
    if (GetParam() != Protocol::masked) {
      return run_exact(GetParam(),
                       [&](ExactParty& party) {
                         party.show(exact::norm(party.scheme, {party.number(x, format.bits + 1), format},
                                                width, options, formats, 63));
                       })
          .values;
    }
    return run_program([&](Session& session) {
             return result_of(session,
                              norm(session, terms_of(session, x, format.fraction), width, options, formats));
           })
        .reveal(63);
  }
};

INSTANTIATE_TEST_SUITE_P(Each, Layers, testing::ValuesIn(kProtocols), testing::PrintToStringParamName());

TEST_P(Layers, ANormHoldsFromRowsOfZerosToRowsAtTheProvenLimit) {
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
  const Numbers y = normed(x, formats.input, kWidth, options, formats);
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

TEST_P(Layers, ANormsTwoTiersServeTinyRowsHugeRowsAndThoseAtTheLimitBetween) {
  constexpr std::size_t kWidth = 111;
  const NormTier fine = {{.bits = 31, .fraction = 15}, {.bits = 61, .fraction = 30}};
  const NormFormats formats = {
      {.bits = 31, .fraction = 6}, {.bits = 61, .fraction = 12}, {.bits = 17, .fraction = 12}, fine};
  const NormOptions options = {.epsilon = 1e-4, .length = std::sqrt(kWidth)};
  const double limit = std::sqrt(short_row_limit(fine.squares));
  std::vector<double> lengths = {0, 0.99 * (1 << 24)};
  for (int step = 0; step < 48; ++step) lengths.push_back(std::exp2(step / 2.0 - 1));
  for (int step = -40; step <= 40; ++step) lengths.push_back(limit * (1 + step / 2000.0));

  Numbers x;
  for (const double length : lengths) {
    // Every third row has nearly all of its length in one element.
    Numbers row = numbers_below(1 << 20, kWidth, static_cast<int>(x.size()));
    if (x.size() / kWidth % 3 == 1) row[7] = 1 << 30;
    const double drawn = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
    for (const std::int64_t each : row) x.push_back(to_fixed(static_cast<double>(each) * length / drawn, 15));
  }
  const Numbers y = normed(x, {40, 15}, kWidth, options, formats);
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double length = std::sqrt(std::pow(lengths[i / kWidth], 2) + kWidth * options.epsilon);
    const double expected = 4096 * options.length * from_fixed(x[i], 15) / length;
    ASSERT_NEAR(static_cast<double>(y[i]), expected,
                kRoundingError + 0.1 + kInverseError * std::abs(expected))
        << "in a row of length " << length;
  }
}

TEST(PagePool, RecyclesPagesAndNeverExceedsItsSize) {
  run_program([](Session& session) {
    PagePool pool(session.device(), {.layers = 1, .key_heads = 1, .head_width = 2, .most_slots = 99}, 3);
    const auto first_page = [](const Pages& pages) { return pages.table()[0]; };
    const Pages two(pool, kPageSlots + 1);
    const Word* returned = first_page(Pages(pool, 1));
    EXPECT_EQ(pool.free_pages(), 1);
    EXPECT_THROW(Pages(pool, kPageSlots + 1), Error);
    EXPECT_EQ(first_page(Pages(pool, kPageSlots)), returned);
    return std::vector<Word>{};
  });
}

TEST_P(Layers, PaddingLosesEvenWithTheHighestScoreAgainstTheLowest) {
  // One head of width 1, whose scores reach both ends of what the plan allows.
  const Format format = {.bits = 19, .fraction = 12};
  const AttentionFormats formats = {
      format, format, format, {.bits = 23, .fraction = 12}, {.bits = 18, .fraction = 15}, format};
  const Numbers q = {20 << 12, -(20 << 12), 0};
  const Numbers k = {-(50 << 12), -(50 << 12), 50 << 12, 50 << 12};
  const Numbers v = {60 << 12, 62 << 12, -(63 << 12), -(63 << 12)};
  const Program program = [&](Session& session) {
    return result_of(session, attention(session, terms_of(session, q, 12, 1), terms_of(session, k, 12, 2),
                                        terms_of(session, v, 12, 3), operand_of(session, {1, 1, 0, 0}, 0),
                                        {1, 1, 3, 4, 1}, formats, 20));
  };
  const auto exact_program = [&](ExactParty& party) {
    const exact::Heads head = {{1, 3, 4, 1},
                               party.number(q),
                               party.number(k),
                               party.number(v),
                               [](std::size_t /*query*/) { return 4; },
                               party.bits({0, 0, 1, 1}, 1),
                               [](std::size_t /*head*/, std::size_t key) { return key; }};
    party.show(attend(party.scheme, {&head, 1}, formats, 20));
  };
  const Numbers contexts = GetParam() == Protocol::masked ? run_program(program).reveal(20)
                                                          : run_exact(GetParam(), exact_program).values;
  ASSERT_EQ(contexts.size(), q.size());
  for (const std::int64_t context : contexts) EXPECT_NEAR(from_fixed(context, 12), 61, 0.02);
}

}  // namespace
}  // namespace tercet::test
