#include <gmock/gmock.h>

#include <cmath>

#include "protocols/masked/conversions.h"
#include "protocols/masked/inputs.h"
#include "tests/protocols/rig/rig.h"
#include "tests/support/errors.h"

namespace tercet::test {
namespace {

using namespace masked;

TEST(Narrow, RoundsWithoutBiasAndByUnderOneAndAHalfUnits) {
  const Numbers x = numbers_below(std::int64_t{1} << 45, 20000);
  const Numbers y = run_program([&](Session& session) {
                      return result_of(session, narrow(session, terms_of(session, x, 28), 12, 31));
                    }).reveal(31);
  double total = 0;
  for (std::size_t i = 0; i < x.size(); ++i) {
    const double error = static_cast<double>(y[i]) - std::ldexp(static_cast<double>(x[i]), -16);
    ASSERT_LT(std::abs(error), 1.5);
    total += error;
  }
  EXPECT_LT(std::abs(total) / static_cast<double>(x.size()), 0.02);
}

TEST(Narrow, RefusesARingThatTheShareDoesNotReach) {
  const Program program = [](Session& session) {
    return result_of(session, narrow(session, terms_of(session, {1}, 28), 12, 48));
  };
  EXPECT_THAT([&] { run_program(program); }, fails_with(ErrorKind::internal, "needs 48 bits"));
}

TEST(Widen, IsExactToBothEndsOfTheRange) {
  for (const int bits : {3, 22, 62}) {
    const Numbers x = numbers_below(std::int64_t{1} << (bits - 2), 989);
    const Program program = [&](Session& session) {
      return result_of(session, widen(session, masked_of(session, x, bits, 0), 63));
    };
    EXPECT_EQ(run_program(program).reveal(63), x) << bits << " bits";
  }
}

TEST(Product, OfMatricesIsExactWhicheverEvaluatorWasDealtTo) {
  constexpr std::size_t kRows = 19;
  constexpr std::size_t kDepth = 111;
  const Numbers a = numbers_below(1 << 25, kRows * kDepth, 1);
  const Numbers b = numbers_below(1 << 25, kRows * kDepth, 2);
  Numbers expected(kRows * kRows);
  for (std::size_t i = 0; i < expected.size(); ++i) {
    for (std::size_t k = 0; k < kDepth; ++k)
      expected[i] += a[i / kRows * kDepth + k] * b[i % kRows * kDepth + k];
  }
  const Program program = [&](Session& session) {
    const Operand left = refresh(session, terms_of(session, a, 0, 1), 0, 63);
    const Operand right = refresh(session, terms_of(session, b, 0, 2), 0, 63);
    return result_of(session,
                     session.local().multiply(left, session.local().pack(right, {1, kRows, kDepth}), 0));
  };
  EXPECT_EQ(run_program(program).reveal(63), expected);
}

TEST(Presence, IsAPrefixOfAtLeastOneTokenWhateverTheLength) {
  for (const std::size_t tokens : {1, 16, 19}) {
    const int period = tokens == 1 ? 4 : tokens == 16 ? 16 : 32;
    Numbers lengths;
    Numbers expected;
    for (int length = -40; length <= 70; ++length) {
      lengths.push_back(length);
      const std::size_t last = static_cast<std::size_t>(length - 1) % period;
      for (std::size_t position = 0; position < tokens; ++position)
        expected.push_back(position <= last ? 1 : 0);
    }
    const Program program = [&](Session& session) {
      return result_of(session, presence(session, terms_of(session, lengths, 0), tokens));
    };
    EXPECT_EQ(run_program(program).reveal(63), expected) << tokens << " tokens";
  }
}

TEST(LookUpRows, GivesAValidRowWhateverTheId) {
  constexpr std::size_t kWidth = 3;
  for (const auto& [rows, period] : {std::pair<std::size_t, std::size_t>{2, 2}, {64, 64}, {111, 128}}) {
    const Numbers table = numbers_below(1 << 20, rows * kWidth);
    Numbers ids;
    Numbers expected;
    for (int id = -70; id < 330; ++id) {
      ids.push_back(id);
      const auto row = table.begin() + static_cast<std::size_t>(id) % period % rows * kWidth;
      expected.insert(expected.end(), row, row + kWidth);
    }
    const Program program = [&, rows = rows](Session& session) {
      const Table packed = pack_table(session.device(), components_of(session, table), rows, 0, 22);
      return result_of(session, look_up_rows(session, terms_of(session, ids, 0), packed));
    };
    EXPECT_EQ(run_program(program).reveal(22), expected) << rows << " rows";
  }
}

}  // namespace
}  // namespace tercet::test
