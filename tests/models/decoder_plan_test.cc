#include <gmock/gmock.h>

#include <cmath>

#include "models/hub/hub.h"
#include "models/tensors.h"
#include "runtime/encode/clear_model.h"
#include "runtime/encode/share_weights.h"
#include "tests/models/fixtures/tiny_decoders.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet::test {
namespace {

using testing::FloatNear;
using testing::Pointwise;

/// One token over and over, the last ids of the table, which training seldom sees, and ids from all over it.
std::array<std::vector<std::int32_t>, 3> odd_prompts(int vocabulary, int tokens) {
  std::array<std::vector<std::int32_t>, 3> prompts;
  for (int i = 0; i < tokens; ++i) {
    prompts[0].push_back(198);
    prompts[1].push_back(vocabulary - 1 - i % vocabulary);
    prompts[2].push_back(i * 7919 % vocabulary);
  }
  return prompts;
}

void expect_fixed_near_float(const std::shared_ptr<Model>& model, const std::vector<std::int32_t>& ids,
                             float tolerance) {
  EXPECT_THAT(all_logits(ClearModel(model, ClearEngine::fixed), ids),
              Pointwise(FloatNear(tolerance), all_logits(ClearModel(model, ClearEngine::floating), ids)));
}

void enlarge(Model& model, const char* name, float factor) {
  for (float& value : model.weights.at(name).values) value *= factor;
}

TEST(DecoderPlan, HoldsOnOddPromptsThatFillATinyModelsContext) {
  for (const char* name : {"gpt2", "llama3", "qwen2", "qwen3"}) {
    const TinyDecoder tiny = load_tiny_decoder(name);
    const ModelConfig& config = tiny.model->card.config;
    for (const auto& ids : odd_prompts(config.vocabulary, config.max_tokens))
      expect_fixed_near_float(tiny.model, ids, 0.05);
  }
}

class PublishedPlan : public testing::TestWithParam<const char*> {};

INSTANTIATE_TEST_SUITE_P(Each, PublishedPlan,
                         testing::Values("openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"),
                         [](const auto& each) { return each.index == 0 ? "Gpt2" : "SmolLm2"; });

TEST_P(PublishedPlan, IsProvenAndHoldsOnOddPrompts) {
  const auto model = std::make_shared<Model>(load_model(resolve_model(GetParam())));
  prove_plan(*model);
  for (const auto& [name, format] : model->card.plan.tensors) EXPECT_TRUE(format.proven) << name;
  const ClearModel fixed(model, ClearEngine::fixed);
  for (const auto& ids : odd_prompts(model->card.config.vocabulary, full_run() ? 1024 : 12))
    EXPECT_EQ(all_logits(fixed, ids).size(), ids.size() * model->card.config.vocabulary);
}

TEST(DecoderPlan, TwoTiersNormBothTheLongestRowsAndTheShortest) {
  const TinyDecoder tiny = load_tiny_decoder("llama3");
  NumberPlan& plan = tiny.model->card.plan;
  EXPECT_FALSE(plan.tensors.contains("layer.0.attention.norm.fine"));

  // Each token's row is a little longer than the last one's, from about 2 to about 2^28.
  Weight& table = tiny.model->weights.at("embeddings.words.weight");
  std::vector<std::int32_t> ids(55);
  for (int id = 0; id < std::ssize(ids); ++id) {
    ids[id] = id;
    for (float& value : std::span(table.values).subspan(id * table.columns, table.columns))
      value *= std::exp2(id / 2.0);
  }
  prove_plan(*tiny.model);
  EXPECT_EQ(plan.tensor("final.norm.fine"), (Format{31, 15}));
  EXPECT_LE(plan.tensor("final.norm.input").fraction, 2);
  EXPECT_LE(plan.tensor("final.norm.squares").bits, 61);
  expect_fixed_near_float(tiny.model, ids, 0.03);

  enlarge(*tiny.model, "embeddings.words.weight", 8);
  EXPECT_THAT([&] { prove_plan(*tiny.model); },
              fails_with(ErrorKind::bad_input, "too large for fixed point: layer.0.attention.norm.squares"));
}

TEST(DecoderPlan, SummandsAreAsWideAsTheResidualButTablesAreNot) {
  const TinyDecoder tiny = load_tiny_decoder("gpt2");
  enlarge(*tiny.model, "layer.0.attention.output.weight", 1e-4);
  enlarge(*tiny.model, "layer.1.mlp.output.weight", 3e6);
  prove_plan(*tiny.model);
  const NumberPlan& plan = tiny.model->card.plan;
  const int residual = plan.tensor("layer.1.mlp.sum").integer_bits();
  EXPECT_GT(residual, 26);
  for (const char* name : {"embeddings.placed", "layer.0.attention.output", "layer.0.mlp.sum"})
    EXPECT_EQ(plan.tensor(name).integer_bits(), residual) << name;
  EXPECT_LE(plan.tensor("embeddings.words").integer_bits(), 1);
  EXPECT_LE(plan.tensor("embeddings.positions").integer_bits(), 1);
  expect_fixed_near_float(tiny.model, tiny.ids, 0.05);
}

TEST(DecoderPlan, WhatCannotFitIsNamed) {
  for (const auto& [weight, factor, tensor] :
       {std::tuple{"logits.weight", 1e4, "logits cannot"},
        {"layer.1.attention.key.weight", 1e5, "layer.1.attention.context.scores cannot"},
        {"layer.1.attention.key.weight", 1e8, "layer.1.attention.key.rotated cannot"},
        {"layer.0.attention.value.weight", 1e4, "layer.0.attention.context cannot"},
        {"layer.0.mlp.up.weight", 2e9, "layer.0.mlp.gated cannot"}}) {
    const TinyDecoder tiny = load_tiny_decoder("llama3");
    enlarge(*tiny.model, weight, factor);
    EXPECT_THAT([&] { prove_plan(*tiny.model); }, fails_with(ErrorKind::bad_input, tensor));
  }
}

TEST(DecoderPlan, TheFixedEngineNamesAnyTensorWhoseWidthIsCut) {
  const TinyDecoder tiny = load_tiny_decoder("qwen2");
  for (const char* name : {"layer.0.attention.key.rotated", "layer.0.attention.context.value",
                           "layer.1.attention.context.scores", "layer.0.mlp.gated.factor",
                           "layer.0.mlp.gated", "logits", "logits.result"}) {
    Format& format = tiny.model->card.plan.tensors.at(name);
    const int bits = std::exchange(format.bits, format.fraction - 2);
    EXPECT_THAT([&] { all_logits(ClearModel(tiny.model, ClearEngine::fixed), tiny.ids); },
                fails_with(ErrorKind::internal, std::string("range exceeded: ") + name + " "));
    format.bits = bits;
  }
}

TEST(DecoderPlan, EachWeightIsReadAFewTimesHoweverDeepOrLongTheRun) {
  const TinyDecoder tiny = load_tiny_decoder("qwen2");
  const auto counted = std::make_shared<Model>(Model{tiny.model->card});
  std::map<std::string, int> reads;
  for (const TensorInfo& tensor : list_tensors(counted->card)) {
    counted->weights.defer(tensor.name, [&, name = tensor.name] {
      ++reads[name];
      return *tiny.model->weights.read(name);
    });
  }
  const auto expect_reads = [&](int most) {
    EXPECT_EQ(reads.size(), list_tensors(counted->card).size());
    EXPECT_THAT(std::exchange(reads, {}), testing::Each(testing::Pair(testing::_, testing::Le(most))));
  };
  prove_plan(*counted);
  expect_reads(2);
  share_weights(*counted, {[](const auto& /*seeds*/) {}, [](const auto& /*words*/) {}});
  expect_reads(1);
  all_tokens(ClearModel(counted, ClearEngine::fixed), prompt_to_continue({1, 2}, 5));
  expect_reads(1);
}

TEST(DecoderPlan, DrawnWeightsFitAPlanReadBackFromJson) {
  for (const char* name : {"gpt2", "llama3", "qwen2", "qwen3"}) {
    const TinyDecoder tiny = load_tiny_decoder(name);
    enlarge(*tiny.model, "layer.1.mlp.output.weight", 1000);
    prove_plan(*tiny.model);
    const std::string json = card_to_json(tiny.model->card);
    const auto drawn = std::make_shared<Model>(draw_model(card_from_json(json), 1));
    EXPECT_EQ(card_to_json(drawn->card), json);
    expect_fixed_near_float(drawn, tiny.ids, 0.05);

    drawn->card.plan.tensors.at("final.norm").bits = 5;
    EXPECT_THAT([&] { draw_model(drawn->card, 1); }, fails_with(ErrorKind::bad_input, "final.norm"));
  }
}

}  // namespace
}  // namespace tercet::test
