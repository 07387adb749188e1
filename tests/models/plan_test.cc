#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "models/hub/hub.h"
#include "models/planner/spectral_norm.h"
#include "models/tokenizer/tokenizer.h"
#include "runtime/encode/clear_model.h"
#include "tests/models/fixtures/shared_trio.h"
#include "tests/models/fixtures/tiny_models.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet::test {
namespace {

/// One token over and over, only punctuation, and random ids, each as long as the model takes.
TokenBatch odd_inputs(const ModelCard& card) {
  const ModelConfig& config = card.config;
  const Tokenizer tokenizer(card.tokenizer_files);
  const std::vector<Token> word = tokenizer.encode("the", std::nullopt, {.special = false});
  const std::vector<Token> marks = tokenizer.encode("!?.,;:-()'\"", std::nullopt, {.special = false});
  std::mt19937 random(1);
  TokenBatch batch = {
      .records = 3, .tokens = config.max_tokens, .lengths = std::vector(3, config.max_tokens)};
  for (int i = 0; i < batch.tokens; ++i) batch.ids.push_back(word[0].id);
  for (int i = 0; i < batch.tokens; ++i) batch.ids.push_back(marks[i % marks.size()].id);
  batch.type_ids.resize(batch.ids.size());
  for (int i = 0; i < batch.tokens; ++i) {
    batch.ids.push_back(static_cast<int>(random() % config.vocabulary));
    batch.type_ids.push_back(static_cast<int>(random() % std::max(1, config.token_types)));
  }
  return batch;
}

void expect_proven_and_in_range(const std::filesystem::path& folder) {
  const auto model = std::make_shared<Model>(load_model(folder));
  prove_plan(*model);
  for (const auto& [name, format] : model->card.plan.tensors) EXPECT_TRUE(format.proven) << name;
  const TokenBatch batch = odd_inputs(model->card);
  const Task task = model->card.tasks.front();
  EXPECT_THAT(ClearModel(model, ClearEngine::fixed).run(task, batch),
              testing::Pointwise(testing::FloatNear(0.05),
                                 ClearModel(model, ClearEngine::floating).run(task, batch)));
}

TEST(Plan, HoldsOnOddInputsToTinyModels) {
  for (const char* name : {"bert-classifier", "bert-tagger", "distilbert-classifier", "roberta-classifier",
                           "mpnet-classifier"}) {
    expect_proven_and_in_range(tiny_folder(name));
  }
}

TEST(Plan, HoldsOnOddInputsToMiniLm) {
  expect_proven_and_in_range(resolve_model("sentence-transformers/all-MiniLM-L6-v2"));
}

TEST(Plan, HoldsOnOddInputsToTheLargerCheckpoints) {
  if (!full_run()) GTEST_SKIP() << "takes minutes; run scripts/test.sh --full";
  for (const char* id :
       {"distilbert/distilbert-base-uncased-finetuned-sst-2-english", "cross-encoder/ms-marco-MiniLM-L6-v2",
        "dslim/bert-base-NER", "google-bert/bert-base-uncased", "FacebookAI/roberta-base"}) {
    SCOPED_TRACE(id);
    expect_proven_and_in_range(resolve_model(id));
  }
}

TEST(Plan, TheFixedEngineNamesAnyTensorWhoseWidthIsCut) {
  const TinyModel tiny = load_tiny("bert-classifier");
  for (const char* name : {"embeddings.words", "layer.0.attention.key", "layer.0.attention.context.scores",
                           "layer.1.mlp.hidden.input", "layer.1.mlp.norm.squares", "classify.result"}) {
    Format& format = tiny.model->card.plan.tensors.at(name);
    const int bits = std::exchange(format.bits, format.fraction - 2);
    EXPECT_THAT([&] { return ClearModel(tiny.model, ClearEngine::fixed).run(Task::classify, tiny.batch); },
                fails_with(ErrorKind::internal, std::string("range exceeded: ") + name + " "));
    format.bits = bits;
  }
}

TEST(Plan, WidensWithTheWeightsAndRefusesWhatCannotFit) {
  const TinyModel tiny = load_tiny("bert-classifier");
  const auto enlarge = [&](const char* name, float factor) {
    for (float& value : tiny.model->weights.at(name).values) value *= factor;
    prove_plan(*tiny.model);
  };
  // These push the values' ring past what a product leaves, and the residual into the tens of thousands.
  enlarge("layer.0.attention.value.weight", 100);
  enlarge("layer.1.mlp.up.weight", 300);
  const TokenBatch batch = odd_inputs(tiny.model->card);
  EXPECT_THAT(SharedTrio(*tiny.model).run(Task::embed, batch),
              testing::Pointwise(testing::FloatNear(0.02),
                                 ClearModel(tiny.model, ClearEngine::floating).run(Task::embed, batch)));
  EXPECT_THAT([&] { enlarge("layer.1.mlp.up.weight", 1e9); },
              fails_with(ErrorKind::bad_input, "too large for fixed point: layer.1.mlp"));
}

TEST(Plan, DrawnWeightsFitAPlanReadBackFromJson) {
  const TinyModel tiny = load_tiny("bert-classifier");
  const std::string json = card_to_json(tiny.model->card);
  EXPECT_EQ(card_to_json(card_from_json(json)), json);
  const auto drawn = std::make_shared<Model>(draw_model(card_from_json(json), 1));
  EXPECT_EQ(drawn->card.plan, tiny.model->card.plan);
  EXPECT_THAT(SharedTrio(*drawn).run(Task::embed, tiny.batch),
              testing::Pointwise(testing::FloatNear(0.01),
                                 ClearModel(drawn, ClearEngine::floating).run(Task::embed, tiny.batch)));
}

TEST(SpectralNorm, IsNeverBelowTheTruthNorFarAbove) {
  // A Hadamard matrix with scaled rows has those scales, times the root of its width, as singular values.
  constexpr std::size_t kRows = 48;
  constexpr std::size_t kColumns = 256;
  ThreadPool threads;
  for (const double decay : {1.0, 0.9, 0.0}) {
    std::vector<float> wide(kRows * kColumns);
    std::vector<float> tall(wide.size());
    for (std::size_t i = 0; i < kRows; ++i) {
      for (std::size_t j = 0; j < kColumns; ++j) {
        const double value = 1e-3 * std::pow(decay, i) * (parity(i & j) != 0 ? -1 : 1);
        wide[i * kColumns + j] = tall[j * kRows + i] = static_cast<float>(value);
      }
    }
    for (const double bound :
         {spectral_norm_bound(threads, wide, kColumns), spectral_norm_bound(threads, tall, kRows)}) {
      EXPECT_GE(bound, 16e-3);
      EXPECT_LE(bound, 16e-3 * (decay == 1 ? 1.28 : 1.02));
    }
  }
}

}  // namespace
}  // namespace tercet::test
