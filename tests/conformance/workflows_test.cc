// This folder runs every workflow of runtime/ over every backend. One that is exact must also give the bits
// of the clear backend.

#include <gmock/gmock.h>

#include "runtime/collect/search.h"
#include "runtime/encode/float_model.h"
#include "runtime/prepare/preparation.h"
#include "tests/models/fixtures/shared_batch.h"
#include "tests/models/fixtures/tiny_decoders.h"
#include "tests/models/fixtures/tiny_models.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet::test {
namespace {

auto near(float tolerance, const std::vector<float>& expected) {
  return testing::Pointwise(testing::FloatNear(tolerance), expected);
}

class Workflows : public testing::TestWithParam<Protocol> {
 protected:
  static TinyModel without_prompts_in_the_mean() {
    TinyModel tiny = load_tiny("bert-classifier");
    tiny.model->card.prompts.pooled = false;
    return tiny;
  }

  static TokenBatch after_a_prompt() {
    return {2, 6, {2, 5, 9, 7, 8, 3, 2, 5, 6, 3, 0, 0}, std::vector<std::int32_t>(12), {6, 4}, 2};
  }

  const ProtocolTraits& traits = traits_of(GetParam());
  const bool is_brief = traits.detects_cheating && !full_run();
  const TokenBatch few = {2, 3, {2, 7, 3, 2, 3, 0}, std::vector(6, 0), {3, 2}};
};

INSTANTIATE_TEST_SUITE_P(Each, Workflows, testing::ValuesIn(kProtocols), testing::PrintToStringParamName());

TEST_P(Workflows, EncodersMatchTransformers) {
  for (const char* name : {"bert-classifier", "bert-tagger", "distilbert-classifier", "roberta-classifier",
                           "xlm-roberta-classifier", "mpnet-classifier"}) {
    SCOPED_TRACE(name);
    const TinyModel tiny = load_tiny(name);
    const ClearModel clear(tiny.model, ClearEngine::exact);
    SharedTrio trio(*tiny.model, GetParam());
    if (is_brief && traits.is_exact) {
      EXPECT_EQ(trio.run(tiny.head, few), clear.run(tiny.head, few));
      continue;
    }
    for (const auto& [task, expected] : {std::pair{tiny.head, tiny.logits}, {Task::embed, tiny.embeddings}}) {
      const std::vector<float> results = trio.run(task, tiny.batch);
      EXPECT_THAT(results, near(0.02, expected));
      if (!traits.is_exact) continue;
      EXPECT_EQ(results, clear.run(task, tiny.batch));
    }
  }
}

TEST_P(Workflows, NoLengthEmptiesAMeanThatLeavesOutAPrompt) {
  const TinyModel tiny = without_prompts_in_the_mean();
  // A client that lies shares lengths which end within the prompt.
  TokenBatch lie = after_a_prompt();
  lie.pooled_from = 0;
  lie.lengths = {1, 2};
  std::array<BatchShare, kParties> shares = share_batch(lie);
  for (BatchShare& share : shares) share.pooled_from = 2;

  const FloatModel floats(*tiny.model, DeviceChoice::cpu);
  ReferenceEngine& engine = floats.engine();
  Inputs inputs = engine.input(lie);
  inputs.pooled_from = 2;
  EXPECT_THAT(SharedTrio(*tiny.model, GetParam()).run(Task::embed, shares),
              near(0.02, engine.output(forward(engine, tiny.model->card, Task::embed, inputs))));
}

TEST_P(Workflows, PartiesMustAgreeOnAPromptToLeaveOutAndTheCardMustAllowIt) {
  const TinyModel tiny = without_prompts_in_the_mean();
  const TokenBatch batch = after_a_prompt();
  std::array<BatchShare, kParties> shares = share_batch(batch);
  shares[1].pooled_from = 3;
  SharedTrio trio(*tiny.model, GetParam());
  EXPECT_THAT([&] { trio.run(Task::embed, shares); }, fails_with(ErrorKind::cheating, ""));
  for (const int outside : {-1, 6}) {
    for (BatchShare& share : shares) share.pooled_from = outside;
    EXPECT_THAT([&] { trio.run(Task::embed, shares); },
                fails_with(ErrorKind::bad_input, "cannot leave a prompt"));
  }
  tiny.model->card.prompts.pooled = true;
  EXPECT_THAT([&] { SharedTrio(*tiny.model, GetParam()).run(Task::embed, batch); },
              fails_with(ErrorKind::bad_input, "cannot leave a prompt"));
}

TEST_P(Workflows, DecodersMatchTransformersInAnyBatch) {
  for (const std::string name : {"gpt2", "llama3", "qwen2", "qwen3"}) {
    if (is_brief && name != "llama3") continue;
    SCOPED_TRACE(name);
    const TinyDecoder tiny = load_tiny_decoder(name);
    const GreedyReply& greedy = tiny.greedy.front();
    const int length = static_cast<int>(greedy.prompt_ids.size());
    const std::vector<Prompt> prompts = {
        padded(prompt_to_continue(greedy.prompt_ids, 4), length + 3),
        prompt_to_continue(greedy.prompt_ids, 3, {.temperature = 0.8}, 1),
        padded(prompt_to_continue(greedy.prompt_ids, 3, {.temperature = 1.5, .top_k = 5}, 2), length + 1),
        prompt_to_continue(greedy.prompt_ids, 2, {.temperature = 0.8}, 3)};
    const BatchRun run =
        run_batch(SharedTrio(*tiny.model, GetParam()),
                  {prompts[0], {prompts[1], 1}, prompts[2], {prompts[3], 1}, {prompt_to_score(tiny.ids), 2}});
    // Random rounding is past 0.03 once in some hundred runs, and may turn a near-tie.
    const float error = traits.is_exact ? 0.03 : 0.06;
    EXPECT_THAT(run.logits.back(), near(error, tiny.logits));
    for (std::size_t step = 0; step < 4 && (traits.is_exact || greedy.margins[step] > 2 * error); ++step)
      EXPECT_EQ(run.tokens[0].at(step), greedy.ids[step]);
    if (!traits.is_exact) continue;
    const ClearModel clear(tiny.model, ClearEngine::exact);
    for (std::size_t i = 0; i < prompts.size(); ++i)
      EXPECT_EQ(run.tokens[i], all_tokens(clear, prompts[i])) << i;
    EXPECT_EQ(run.logits.back(), all_logits(clear, tiny.ids));
  }
}

TEST_P(Workflows, ASearchFindsTheRecordThatEqualsItsQuery) {
  const TinyModel tiny = load_tiny("bert-classifier");
  const SharedTrio trio(*tiny.model, GetParam());
  const RecordLayout layout = query_layout({.tokens = few.tokens});
  const auto records = share_batch(few);
  const auto query = share_batch({1, 3, {2, 3, 0}, {0, 0, 0}, {2}});
  std::array<ResultShare, kParties> shares;
  run_three_parties([&](Peers& peers) {
    const SharedModel& model = trio.party(peers.self());
    RecordShares stored = model.contribute(peers, "records", layout, records.at(peers.self()));
    shares.at(peers.self()) =
        search({peers, model.device(), GetParam(), "search"},
               {model.card(), layout, 2, [&](std::size_t, std::size_t) { return stored; }},
               model.contribute(peers, "query", layout, query.at(peers.self())), 2);
  });
  const std::vector<Match> found = read_matches(compare_copies(shares, GetParam()), 2, 2);
  EXPECT_EQ(found[0].place, 1);
  EXPECT_NEAR(found[0].cosine, 1, 0.003);
  EXPECT_LT(found[1].cosine, 0.99);
}

void expect_preprocessing(Protocol protocol, WeightKind weights) {
  const TinyModel tiny = load_tiny("bert-classifier");
  prove_plan(*tiny.model, weights);
  const SharedTrio trio(*tiny.model, protocol);
  const auto batch = share_batch(tiny.batch);
  std::array<std::unique_ptr<Preparation>, kParties> held;
  const auto prepare = [&] {
    run_three_parties([&](Peers& peers) {
      held.at(peers.self()) = std::make_unique<Preparation>(
          trio.party(peers.self()), peers, std::string(Preparation::kIdBytes, 'a'),
          RequestShape{Task::classify, tiny.batch.records, tiny.batch.tokens}, [] {
            const auto block = std::make_shared<std::vector<std::byte>>(kDealingBlockBytes);
            return std::shared_ptr<std::byte>(block, block->data());
          });
    });
  };
  if (backend_of(protocol).preprocessor() == nullptr) {
    EXPECT_THAT(prepare, fails_with(ErrorKind::refused, "has no preprocessing"));
    return;
  }
  prepare();
  std::array<ResultShare, kParties> shares;
  run_three_parties([&](Peers& peers) {
    const int party = peers.self();
    const auto outcome = Preparation::serve(trio.party(party), peers, "test", Task::classify, batch.at(party),
                                            [&](std::string_view) { return std::move(held.at(party)); });
    EXPECT_TRUE(outcome.prepared);
    shares.at(party) = outcome.share;
  });
  EXPECT_THAT(reconstruct(compare_copies(shares, protocol)), near(0.02, tiny.logits));
}

TEST_P(Workflows, PreprocessingServesARequestOrIsRefused) {
  expect_preprocessing(GetParam(), WeightKind::secret);
  expect_preprocessing(GetParam(), WeightKind::published);
}

}  // namespace
}  // namespace tercet::test
