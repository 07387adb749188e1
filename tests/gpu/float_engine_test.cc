#include <gmock/gmock.h>

#include <future>

#include "models/graph/usual_graph.h"
#include "runtime/encode/clear_model.h"
#include "runtime/profile/profiler.h"
#include "tests/gpu/fixture.h"
#include "tests/models/fixtures/tiny_decoders.h"
#include "tests/models/fixtures/tiny_models.h"

namespace tercet::test {
namespace {

using testing::FloatNear;
using testing::Pointwise;

using FloatEngine = Gpu;

TEST_F(FloatEngine, GivesTransformersOutputsForEveryEncoder) {
  for (const char* name : {"bert-classifier", "bert-tagger", "distilbert-classifier", "roberta-classifier",
                           "mpnet-classifier"}) {
    SCOPED_TRACE(name);
    const TinyModel tiny = load_tiny(name);
    const ClearModel model(tiny.model, ClearEngine::floating, DeviceChoice::automatic);
    EXPECT_NE(model.device(), "cpu");
    EXPECT_THAT(model.run(tiny.head, tiny.batch), Pointwise(FloatNear(1e-4), tiny.logits));
    EXPECT_THAT(model.run(Task::embed, tiny.batch), Pointwise(FloatNear(1e-4), tiny.embeddings));

    TokenBatch prompted = tiny.batch;
    prompted.pooled_from = 2;
    tiny.model->card.prompts.pooled = false;
    EXPECT_THAT(
        model.run(Task::embed, prompted),
        Pointwise(FloatNear(1e-5), ClearModel(tiny.model, ClearEngine::floating).run(Task::embed, prompted)));

    tiny.model->card.config.pooling = Pooling::first;
    tiny.model->card.config.normalize = true;
    tiny.model->card.graph = usual_graph(tiny.model->card);
    EXPECT_THAT(model.run(Task::embed, tiny.batch),
                Pointwise(FloatNear(1e-5),
                          ClearModel(tiny.model, ClearEngine::floating).run(Task::embed, tiny.batch)));
  }
}

TEST_F(FloatEngine, GivesTransformersOutputsForEveryDecoderOnSeveralThreads) {
  for (const char* name : {"gpt2", "llama3", "qwen2", "qwen3", "gpt2.gguf", "llama3.gguf", "qwen2.gguf"}) {
    SCOPED_TRACE(name);
    const TinyDecoder tiny = load_tiny_decoder(name);
    const ClearModel model(tiny.model, ClearEngine::floating, DeviceChoice::cuda);
    std::vector<std::future<std::vector<std::int32_t>>> replies;
    replies.reserve(tiny.greedy.size());
    for (const GreedyReply& reply : tiny.greedy) {
      replies.push_back(std::async(std::launch::async, all_tokens, std::cref(model),
                                   prompt_to_continue(reply.prompt_ids, static_cast<int>(reply.ids.size()))));
    }
    EXPECT_THAT(all_logits(model, tiny.ids), Pointwise(FloatNear(2e-4), tiny.logits));
    for (std::size_t i = 0; i < replies.size(); ++i) EXPECT_EQ(replies[i].get(), tiny.greedy[i].ids);
  }
}

TEST_F(FloatEngine, AgreesWithTheCpuOnATextOfSeveralSteps) {
  const TinyDecoder tiny = load_tiny_decoder("llama3");
  tiny.model->card.config.max_tokens = 2048;
  std::vector<std::int32_t> ids(1100);
  for (std::size_t i = 0; i < ids.size(); ++i) ids[i] = tiny.ids[i * i % tiny.ids.size()];
  const ClearModel on_gpu(tiny.model, ClearEngine::floating, DeviceChoice::cuda);
  const std::vector<float> logits = all_logits(on_gpu, ids);
  EXPECT_THAT(logits,
              Pointwise(FloatNear(2e-4), all_logits(ClearModel(tiny.model, ClearEngine::floating), ids)));
  EXPECT_TRUE(all_logits(on_gpu, ids) == logits);
}

TEST_F(FloatEngine, ProfilesAsTheCpuDoes) {
  const TinyModel encoder = load_tiny("bert-classifier");
  const TinyDecoder decoder = load_tiny_decoder("qwen2");
  const auto longest = [](const Model& model, const TokenBatch& batch, DeviceChoice device) {
    const FloatModel floats(model, device);
    Profiler profiler(floats);
    profiler.run(batch);
    std::vector<float> lengths;
    for (const HeadNorms& head : profiler.norms()) {
      for (const NormSummary& part : head.parts) lengths.push_back(static_cast<float>(part.most));
    }
    return lengths;
  };
  for (const auto& [model, batch] :
       {std::pair(encoder.model, encoder.batch), {decoder.model, one_record(decoder.ids)}}) {
    EXPECT_THAT(longest(*model, batch, DeviceChoice::cuda),
                Pointwise(FloatNear(1e-3), longest(*model, batch, DeviceChoice::cpu)));
  }
}

TEST_F(FloatEngine, LeavesAModelThatDoesNotFitToTheCpuUnlessTheGpuIsDemanded) {
  const TinyDecoder tiny = load_tiny_decoder("llama3");
  tiny.model->card.config.vocabulary = tiny.model->card.config.hidden_width = 2'000'000'000;
  tiny.model->card.graph = usual_graph(tiny.model->card);
  const FloatModel chosen(*tiny.model, DeviceChoice::automatic);
  EXPECT_EQ(chosen.device(), "cpu");
  EXPECT_THAT(chosen.notice(), testing::HasSubstr("MiB of the GPU"));
  EXPECT_THROW(FloatModel(*tiny.model, DeviceChoice::cuda), Error);
}

TEST(FloatModel, SaysWhyAGpuCannotRunIt) {
  ModelCard card = load_tiny_decoder("llama3").model->card;
  EXPECT_EQ(why_unfit_for_gpu(card, std::size_t{2} << 30), "");
  EXPECT_EQ(why_unfit_for_gpu(card, 5 << 20), "the model needs 1024 MiB of the GPU, which has 5 free");
  card.decoder->head_width = 512;
  EXPECT_THAT(why_unfit_for_gpu(card, std::size_t{2} << 30), testing::HasSubstr("512 wide"));
}

}  // namespace
}  // namespace tercet::test
