#include <gmock/gmock.h>

#include <set>

#include "core/fixed_point.h"
#include "tests/models/fixtures/shared_batch.h"
#include "tests/models/fixtures/tiny_decoders.h"
#include "tests/models/fixtures/tiny_models.h"
#include "tests/protocols/rig/audit.h"
#include "tests/support/paths.h"

namespace tercet::test {
namespace {

/// The smallest decoder of either kind, since an audit runs it thousands of times.
Model smallest_decoder(bool like_llama) {
  Model model = {{.config = {.vocabulary = 5,
                             .max_tokens = 3,
                             .width = 4,
                             .layers = 1,
                             .heads = 2,
                             .hidden_width = 3,
                             .activation = like_llama ? Activation::silu : Activation::gelu_tanh},
                  .decoder = DecoderConfig{.key_heads = 1, .head_width = 2, .gated = like_llama},
                  .tasks = {Task::generate, Task::score}}};
  if (like_llama) model.card.decoder->rotation = {.frequencies = {1}};
  fill_and_prove(model);
  return model;
}

std::vector<std::size_t> message_sizes(const View& view) {
  std::vector<std::size_t> sizes;
  sizes.reserve(view.received.size());
  for (const auto& message : view.received) sizes.push_back(message.size());
  return sizes;
}

TEST(Generation, TrafficShowsNeitherTheTokensNorTheTrueLengthNorTheSeed) {
  const TinyDecoder tiny = load_tiny_decoder("gpt2");
  const auto run = [&](const std::vector<std::int32_t>& ids, std::uint64_t seed) {
    return run_program(
        batch_program(*tiny.model, {padded(prompt_to_continue(ids, 3, {1, 3}, seed), 16),
                                    {padded(prompt_to_continue(ids, 3, {1, 0}, seed), 32), 1}}));
  };
  const Transcript one = run({7}, 1);
  const Transcript other = run({tiny.ids.begin(), tiny.ids.begin() + 16}, 2);
  for (int party = 0; party < kParties; ++party) {
    const View& view = one.views.at(party);
    EXPECT_EQ(message_sizes(view), message_sizes(other.views.at(party)));
    EXPECT_EQ(view.drawn, other.views.at(party).drawn);
    EXPECT_EQ(std::set(view.drawn.begin(), view.drawn.end()).size(), view.drawn.size());
  }
}

class WholeGeneration : public testing::TestWithParam<int> {};

INSTANTIATE_TEST_SUITE_P(EachParty, WholeGeneration, testing::Range(0, kParties));

constexpr ResultPart kToken = {1, 3};

ResultPart row_of_logits(const Model& model) {
  return {5, model.card.plan.tensor("logits.result").bits};
}

/// The second step reads the cache, looks up a token that no party has seen, and is joined by a text to
/// score.
TEST_P(WholeGeneration, APartyWithTheClientsSeesOnlyPadsAndTheirResults) {
  const Model model = smallest_decoder(false);
  const Program program =
      batch_program(model, {padded(prompt_to_continue({4}, 2), 2), {prompt_to_score({1}), 1}});
  EXPECT_EQ(audit(program, {.party = GetParam(), .result_parts = {kToken, kToken, row_of_logits(model)}}),
            "");
}

TEST_P(WholeGeneration, NorMoreWithRotationGatingAndEveryKindOfSampling) {
  if (!full_run()) GTEST_SKIP() << "takes a minute; run with --full";
  const Program program =
      batch_program(smallest_decoder(true),
                    {padded(prompt_to_continue({4}, 2, {1, 2}), 2), {prompt_to_continue({3}, 1, {1, 0}), 1}});
  EXPECT_EQ(audit(program, {.party = GetParam(), .result_parts = {kToken, kToken, kToken}}), "");
}

TEST_P(WholeGeneration, NorMoreOfAKeptCacheAndADraft) {
  if (!full_run()) GTEST_SKIP() << "takes a minute; run with --full";
  const Program program = conversation_program(smallest_decoder(true), smallest_conversation(1));
  EXPECT_EQ(audit(program, {.party = GetParam(), .result_parts = {kToken, kToken, {2, kToken.bits}}}), "");
}

TEST(Generation, TrafficShowsNeitherWhatATurnKeepsNorWhatADraftHasAccepted) {
  for (const bool like_llama : {false, true}) {
    const Model model = smallest_decoder(like_llama);
    const Transcript one = run_program(conversation_program(model, smallest_conversation(0)));
    const Transcript other = run_program(conversation_program(model, smallest_conversation(1)));
    for (int party = 0; party < kParties; ++party) {
      const View& view = one.views.at(party);
      EXPECT_EQ(message_sizes(view), message_sizes(other.views.at(party)));
      EXPECT_EQ(view.drawn, other.views.at(party).drawn);
      EXPECT_EQ(std::set(view.drawn.begin(), view.drawn.end()).size(), view.drawn.size());
    }
  }
}

TEST(Generation, NoWordOfADraftedStepIsSentTwice) {
  const SequenceShape shape = {.prompt_tokens = 1, .new_tokens = 3, .draft = 1};
  const DraftStep step = {{0, 0}, {0, 0}, 0};
  std::set<Word> sent = {0};
  for (int request = 0; request < 2; ++request) {
    StepPads pads(shape);
    for (int count = 1; count < shape.new_tokens; ++count) {
      for (const Word word : pads.hide(step)) EXPECT_TRUE(sent.insert(word).second);
    }
    EXPECT_THROW(pads.hide(step), Error);
  }
}

TEST(Generation, ATokensSharesAreFreshAndHoldNothingButTheId) {
  const Program program = batch_program(smallest_decoder(true), {prompt_to_continue({4}, 1)});
  const Transcript honest = run_program(program);
  const Stream last = streams_hidden_from(masked::kHelper, honest).back();
  EXPECT_NE(audit(program, {.party = masked::kHelper, .removed = last, .result_bits = index_bits(5)}), "");
  for (const View& view : honest.views)
    EXPECT_THAT(view.result, testing::ElementsAre(testing::Le(ones(index_bits(5)))));
}

}  // namespace
}  // namespace tercet::test
