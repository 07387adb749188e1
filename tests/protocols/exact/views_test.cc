// What each party receives under the exact engines.

#include <gmock/gmock.h>

#include "protocols/exact/maths/rounding.h"
#include "tests/protocols/rig/audit.h"
#include "tests/protocols/rig/exact_rig.h"
#include "tests/support/paths.h"

namespace tercet::test {
namespace {

using testing::HasSubstr;

class Views : public testing::TestWithParam<Protocol> {};

INSTANTIATE_TEST_SUITE_P(Exact, Views, testing::ValuesIn(kExactProtocols), testing::PrintToStringParamName());

/// Every kind of message: an input, a matrix product, gates, a quotient and a result.
void every_step(ExactParty& party) {
  exact::Scheme& scheme = party.scheme;
  const exact::Number x = from_ring(scheme, scheme.input(party.components({1, -2, 0, 1, 1, -1, 0, 1})), 2, 9);
  const exact::Fixed product = {scheme.multiply(x, x, {1, 4, 4, 2}, 9), {5, 1}};
  party.show(scheme.deliver(to_ring(scheme, round(scheme, product, {5, 0}, 12), 12), 5, 0));
}

TEST_P(Views, EveryMessageOfEveryPrimitiveHasAPadOfItsOwn) {
  int turn = 0;
  for (const ExactCase& each : exact_cases(8)) {
    // Proofs and wide adders have many messages. The next test has every bit of a proof and a narrow adder.
    const bool brief = (detects_cheating(GetParam()) || each.name.starts_with("split_6")) && !full_run();
    const bool bit_by_bit = full_run() || (!brief && !each.name.starts_with("split_23"));
    ++turn;
    for (int party = 0; party < kParties; ++party) {
      if (!bit_by_bit && party != turn % kParties) continue;
      EXPECT_EQ(audit_exact(GetParam(), each.program,
                            {.party = party, .every_bit = !brief, .bit_by_bit = bit_by_bit}),
                "")
          << each.name;
    }
  }
}

TEST_P(Views, SoHasEveryMessageFromAnInputToItsResult) {
  for (int party = 0; party < kParties; ++party) {
    const bool every_bit = !detects_cheating(GetParam()) || party == 2 || full_run();
    EXPECT_EQ(audit_exact(GetParam(), every_step, {.party = party, .every_bit = every_bit}), "");
  }
}

/// Under aby3 these are also the coins' seeds, and the masks of the factors that are opened.
TEST_P(Views, TheAuditFailsWhenAnyOnePadIsRemovedThoughTheResultIsRight) {
  const ExactRun honest = run_exact(GetParam(), every_step);
  // Before its proofs, aby3 has the pads of replicated.
  const std::uint64_t first_of_proofs =
      run_exact(Protocol::replicated, every_step).views[0].drawn.back().number;
  int removals = 0;
  for (int party = 0; party < kParties; ++party) {
    for (const Stream stream : streams_hidden_from(party, honest)) {
      ++removals;
      if (detects_cheating(GetParam()) && !full_run() && (party != 1 || stream.number < first_of_proofs))
        continue;
      EXPECT_EQ(run_exact(GetParam(), every_step, {.removed = stream}).values, honest.values);
      EXPECT_THAT(
          audit_exact(GetParam(), every_step, {.party = party, .removed = stream, .every_bit = false}),
          HasSubstr("no pad"))
          << "party " << party << ", stream " << stream.number;
    }
  }
  EXPECT_GE(removals, 23);
}

}  // namespace
}  // namespace tercet::test
