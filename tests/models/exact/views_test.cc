// What each party receives in a whole request under the exact engines, with its client on its side.

#include <gmock/gmock.h>

#include "privacy/exact/curator.h"
#include "protocols/exact/backend.h"
#include "runtime/collect/search.h"
#include "tests/models/exact/awkward_models.h"
#include "tests/models/fixtures/shared_batch.h"
#include "tests/models/fixtures/tiny_decoders.h"
#include "tests/support/paths.h"

namespace tercet::test {
namespace {

class WholeExactRequest : public testing::TestWithParam<Protocol> {
 protected:
  /// Trying a pad takes a run, and a request has hundreds. So by default they are counted, and a few are
  /// tried.
  static void expect_only_pads(const ExactProgram& program) {
    const std::size_t stride = full_run() ? 7 : detects_cheating(GetParam()) ? 601 : 101;
    for (int party = 0; party < kParties; ++party)
      EXPECT_EQ(audit_exact(GetParam(), program, {.party = party, .every_bit = false, .stride = stride}), "");
  }

  /// All of the views that is not under a pad.
  static std::array<View, kParties> outline(const ExactProgram& program) {
    std::array<View, kParties> views = run_exact(GetParam(), program).views;
    for (View& view : views) {
      for (std::vector<std::byte>& message : view.received) std::ranges::fill(message, std::byte{0});
      std::ranges::fill(view.result, 0);
    }
    return views;
  }

  const std::vector<Model> models = awkward_models();
};

INSTANTIATE_TEST_SUITE_P(Each, WholeExactRequest, testing::ValuesIn(kExactProtocols),
                         testing::PrintToStringParamName());

TEST_P(WholeExactRequest, AnEncoderShowsOnlyPadsOfTheSameSizesAndTheResult) {
  const auto request = [&](const TokenBatch& batch) {
    return exact_inference_program(models[0], GetParam(), Task::classify, batch);
  };
  const ExactProgram program = request({1, 2, {18, 3}, {0, 1}, {2}});
  expect_only_pads(program);
  EXPECT_TRUE(outline(program) == outline(request({1, 2, {0, 0}, {0, 0}, {1}})));
  EXPECT_EQ(run_exact(GetParam(), program).values.size(), models[0].card.labels.size());
}

/// The second step reads the cache, and looks up a token that no party has seen.
TEST_P(WholeExactRequest, SoDoesADecoderWhateverTheTokensTheTrueLengthAndTheSeed) {
  const auto request = [&](const std::vector<std::int32_t>& ids, std::uint64_t seed) {
    return exact_batch_program(models[3], GetParam(), {padded(prompt_to_continue(ids, 2, {1, 2}, seed), 2)});
  };
  const ExactProgram program = request({4}, 1);
  expect_only_pads(program);
  EXPECT_TRUE(outline(program) == outline(request({18, 0}, 2)));
  EXPECT_EQ(run_exact(GetParam(), program).values.size(), 2);
}

TEST_P(WholeExactRequest, SoDoAKeptCacheAndADraftWhateverIsKeptAndAccepted) {
  ASSERT_TRUE(decoder_of(models[3].card).rotation);
  const ExactProgram program = exact_conversation_program(models[3], GetParam(), smallest_conversation(0));
  if (full_run() || !detects_cheating(GetParam())) expect_only_pads(program);
  EXPECT_TRUE(outline(program) ==
              outline(exact_conversation_program(models[3], GetParam(), smallest_conversation(1))));
}

TEST_P(WholeExactRequest, SoDoesEveryRelease) {
  using enum privacy::Statistic;
  for (const privacy::Statistic statistic : {mean, attention, labels, terms, label}) {
    SCOPED_TRACE(statistic_name(statistic));
    const privacy::ReleasePlan plan({statistic, {1, 1e-5}, {{1}}}, {2, {24, 16}, 2, 9});
    const auto release = [&](std::int64_t secret) {
      return [&, secret](ExactParty& party) {
        privacy::ExactCurator curator(party.scheme, keys_of(party.index), plan);
        const exact::Number words = party.words({secret, -77}, privacy::kReleaseRing);
        party.show(curator.noised(curator.sums({1, words, words, words.slice(0, 1), words}, 1)));
      };
    };
    expect_only_pads(release(1 << 17));
    EXPECT_TRUE(outline(release(1 << 17)) == outline(release(1)));
  }
}

TEST_P(WholeExactRequest, SoDoesASearchWhicheverRecordsMatch) {
  if (GetParam() == Protocol::bgw) GTEST_SKIP() << "a search under bgw runs under replicated";
  ModelCard card = {.config = {.width = 2}};
  card.plan.tensors["embed.result"] = {24, 16};
  const RecordLayout plain = {.tokens = 2, .embedding = true};
  constexpr std::int64_t kOne = 1 << privacy::kUnitFormat.fraction;
  const Numbers records = {0, 0, kOne, 0, 0, 0, 0, kOne, 0, 0, -kOne, 0};
  const auto search = [&](const Numbers& query) {
    return [&, query](ExactParty& party) {
      const auto no_model = backend_of(GetParam()).load({});
      const auto run = exact::open_run(*no_model, party.scheme);
      RecordShares towards = party.components(query, privacy::kReleaseRing);
      const RecordShares unit = unit_rows(*run, card, plain, towards);
      for (std::size_t side = 0; side < 2; ++side)
        towards.at(side).insert(towards.at(side).end(), unit.at(side).begin(), unit.at(side).end());
      const auto read = [&](std::size_t, std::size_t) {
        return party.components(records, privacy::kReleaseRing);
      };
      party.show(best_matches(*run, {card, query_layout(plain), 3, read}, towards, 2));
    };
  };
  const auto places = [&](const Numbers& query) {
    Numbers found = run_exact(GetParam(), search(query)).values;
    for (std::int64_t& key : found) key &= 0xFFFFFF;
    return found;
  };
  const Numbers east = {5 << 16, 1 << 16};
  const Numbers south_west = {-(3 << 16), -(4 << 16)};
  expect_only_pads(search(east));
  EXPECT_TRUE(outline(search(east)) == outline(search(south_west)));
  EXPECT_THAT(places(east), testing::ElementsAre(0, 1));
  EXPECT_THAT(places(south_west), testing::ElementsAre(2, 0));
}

}  // namespace
}  // namespace tercet::test
