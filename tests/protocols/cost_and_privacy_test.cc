#include <gmock/gmock.h>

#include <set>

#include "protocols/masked/conversions.h"
#include "protocols/masked/inputs.h"
#include "sharing/kernel_names.h"
#include "sharing/kernels.h"
#include "tests/protocols/rig/audit.h"
#include "tests/protocols/rig/cases.h"
#include "tests/support/paths.h"

namespace tercet::test {
namespace {

using testing::HasSubstr;

class SubProtocol : public testing::TestWithParam<Case> {};

INSTANTIATE_TEST_SUITE_P(All, SubProtocol, testing::ValuesIn(all_cases(8)),
                         testing::PrintToStringParamName());

TEST_P(SubProtocol, CostsWhatItDeclares) {
  const Traffic traffic = run_program(GetParam().program).traffic;
  EXPECT_EQ(8 * traffic.online_bytes, GetParam().cost.online_bits);
  EXPECT_EQ(8 * (traffic.bytes - traffic.online_bytes), GetParam().cost.offline_bits);

  // A step that deals waits a round for the helper, unless the helper has had time to get ahead.
  const Program after_one_round = [&](masked::Session& session) {
    masked::narrow(session, terms_of(session, {0}, 0), 0, 8);
    return GetParam().program(session);
  };
  EXPECT_EQ(run_program(after_one_round).traffic.rounds - 1, GetParam().cost.rounds);
}

TEST_P(SubProtocol, EveryMessageHasAPadOfItsOwn) {
  for (int party = 0; party < kParties; ++party) {
    EXPECT_EQ(audit(GetParam().program, {.party = party, .bit_by_bit = !GetParam().composite || full_run()}),
              "");
  }
}

TEST_P(SubProtocol, TheHelperReceivesNothingOutsideLookups) {
  EXPECT_EQ(run_program(GetParam().program).views[masked::kHelper].received.empty(),
            GetParam().name != "look_up_rows");
}

TEST(Cases, KeepTheirCostsAndPadsWhenElementsAreInterleaved) {
  const std::set<std::string> chosen = {"rescale",   "gelu",           "lift",           "product",
                                        "row_max_7", "exponential_15", "quick_row_max_3"};
  for (const Case& each : all_cases(masked::kBlockElements + 8)) {
    if (!chosen.contains(each.name)) continue;
    EXPECT_EQ(8 * run_program(each.program).traffic.bytes, each.cost.online_bits + each.cost.offline_bits);
    for (int party = 0; party < kParties; ++party)
      EXPECT_EQ(audit(each.program, {.party = party}), "") << each.name;
  }
}

/// The cases run on a GPU under compute-sanitizer too.
TEST(Cases, LaunchEveryKernelOfMasked) {
  std::set<int> launched = {AllKernels::place_of<sharing::DrawElements>(),
                            AllKernels::place_of<sharing::SumTerms>()};
  for (const Case& each : all_cases(1)) {
    for (const Usage& usage : run_program(each.program).usage)
      launched.insert(usage.kernels.begin(), usage.kernels.end());
  }
  [&]<class... Exact>(KernelList<Exact...>) {
    (launched.insert(AllKernels::place_of<Exact>()), ...);
  }(ExactKernels{});
  const int count = []<class... All>(KernelList<All...>) { return sizeof...(All); }(AllKernels{});
  for (int place = 0; place < count; ++place) EXPECT_TRUE(launched.contains(place)) << kernel_name(place);
}

TEST(HandOver, KeepsTheNumbersAndLeavesTheHelperZeros) {
  const Numbers numbers = numbers_below(1 << 22, 19);
  const Transcript transcript = run_program([&](masked::Session& session) {
    return result_of(session, masked::hand_over(session, {terms_of(session, numbers, 0).words, 23}));
  });
  EXPECT_EQ(transcript.reveal(23), numbers);
  EXPECT_THAT(transcript.views[masked::kHelper].result, testing::Each(0));
}

TEST(Audit, FailsWhenAnyOnePadIsRemoved) {
  const std::set<std::string> chosen = {"rescale",          "gelu",
                                        "look_up_rows",     "lift",
                                        "product",          "wide_sign_bits",
                                        "exponential_30",   "extend",
                                        "sign_bits",        "low_part",
                                        "row_max_7",        "silu",
                                        "reciprocal",       "one_hots",
                                        "noised_state",     "hand_over",
                                        "quick_row_max_3",  "quick_row_max_9",
                                        "product_as_terms", "look_up_public_rows"};
  int removals = 0;
  for (const Case& each : all_cases(8)) {
    if (!chosen.contains(each.name)) continue;
    const Transcript honest = run_program(each.program);
    for (int party = 0; party < kParties; ++party) {
      for (const Stream stream : streams_hidden_from(party, honest)) {
        EXPECT_THAT(audit(each.program, {.party = party, .removed = stream}), HasSubstr("no pad"))
            << each.name << ", party " << party << ", stream " << stream.number;
        ++removals;
      }
    }
  }
  EXPECT_GE(removals, 45);
}

TEST(Audit, FindsWhatTheResultsCannot) {
  const Program program = all_cases(8).at(2).program;
  const Transcript honest = run_program(program);
  const Stream pad = streams_hidden_from(1, honest).at(0);
  EXPECT_EQ(run_program(program, {.removed = pad}).reveal(63), honest.reveal(63));
  EXPECT_NE(audit(program, {.party = 1, .removed = pad}), "");
}

}  // namespace
}  // namespace tercet::test
