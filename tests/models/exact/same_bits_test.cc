// Whole models under the exact engines: the cleartext one against transformers, and the others against it.

#include <gmock/gmock.h>

#include "tests/models/fixtures/shared_batch.h"
#include "tests/models/fixtures/tiny_decoders.h"
#include "tests/models/fixtures/tiny_models.h"

namespace tercet::test {
namespace {

using testing::FloatNear;
using testing::Pointwise;

class ExactEncoder : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(Tiny, ExactEncoder,
                         testing::Values("bert-classifier", "bert-tagger", "distilbert-classifier",
                                         "roberta-classifier"));

TEST_P(ExactEncoder, IsNearTransformersAndTheSameUnderEveryProtocol) {
  const TinyModel tiny = load_tiny(GetParam());
  const ClearModel clear(tiny.model, ClearEngine::exact);
  const std::vector<float> logits = clear.run(tiny.head, tiny.batch);
  const std::vector<float> embeddings = clear.run(Task::embed, tiny.batch);
  EXPECT_THAT(logits, Pointwise(FloatNear(0.02), tiny.logits));
  EXPECT_THAT(embeddings, Pointwise(FloatNear(0.02), tiny.embeddings));
  for (const Protocol protocol : kExactProtocols) {
    SharedTrio trio(*tiny.model, protocol);
    EXPECT_EQ(trio.run(tiny.head, tiny.batch), logits) << protocol_name(protocol);
    EXPECT_EQ(trio.run(Task::embed, tiny.batch), embeddings) << protocol_name(protocol);
  }
}

TEST(ExactEncoder, ARecordsBitsDependOnNeitherItsBatchNorItsPadding) {
  const TinyModel tiny = load_tiny("bert-classifier");
  for (const Pooling pooling : {Pooling::first, Pooling::mean}) {
    tiny.model->card.config.pooling = pooling;
    prove_plan(*tiny.model);
    const ClearModel clear(tiny.model, ClearEngine::exact);
    const TokenBatch& batch = tiny.batch;
    std::vector<float> one_by_one;
    for (int record = 0; record < batch.records; ++record) {
      const auto own = [&](const std::vector<std::int32_t>& all) {
        return std::span(all).subspan(record * batch.tokens, batch.lengths[record]);
      };
      TokenBatch alone = one_record(own(batch.ids));
      std::ranges::copy(own(batch.type_ids), alone.type_ids.begin());
      std::ranges::copy(clear.run(Task::embed, alone), std::back_inserter(one_by_one));
    }
    EXPECT_EQ(clear.run(Task::embed, batch), one_by_one);
  }
}

class ExactDecoder : public testing::TestWithParam<std::string> {};

INSTANTIATE_TEST_SUITE_P(Tiny, ExactDecoder, testing::Values("gpt2", "llama3", "qwen2"));

TEST_P(ExactDecoder, IsNearTransformersAndTheSameUnderEveryProtocolInAnyBatch) {
  const TinyDecoder tiny = load_tiny_decoder(GetParam());
  const ClearModel clear(tiny.model, ClearEngine::exact);
  const std::vector<float> logits = all_logits(clear, tiny.ids);
  EXPECT_THAT(logits, Pointwise(FloatNear(0.03), tiny.logits));

  const GreedyReply& greedy = tiny.greedy.front();
  const int length = static_cast<int>(greedy.prompt_ids.size());
  const std::vector<Prompt> prompts = {
      padded(prompt_to_continue(greedy.prompt_ids, 4), length + 3),
      prompt_to_continue(greedy.prompt_ids, 3, {.temperature = 0.8}, 1),
      padded(prompt_to_continue(greedy.prompt_ids, 3, {.temperature = 1.5, .top_k = 5}, 2), length + 1)};
  EXPECT_THAT(all_tokens(clear, prompts[0]), testing::ElementsAreArray(greedy.ids.data(), 4));
  for (const Protocol protocol : kExactProtocols) {
    const BatchRun run = run_batch(SharedTrio(*tiny.model, protocol),
                                   {prompts[0], {prompts[1], 1}, prompts[2], {prompt_to_score(tiny.ids), 2}});
    for (std::size_t i = 0; i < prompts.size(); ++i)
      EXPECT_EQ(run.tokens[i], all_tokens(clear, prompts[i])) << protocol_name(protocol) << " " << i;
    EXPECT_EQ(run.logits.back(), logits) << protocol_name(protocol);
  }
}

}  // namespace
}  // namespace tercet::test
