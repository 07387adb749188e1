#include <nlohmann/json.hpp>

#include "core/files.h"
#include "tests/models/fixtures/tiny_models.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet::test {
namespace {

using nlohmann::json;

class Checkpoint : public testing::Test {
 protected:
  Checkpoint() { std::filesystem::copy(tiny_folder("bert-classifier"), folder.path()); }

  /// Writes the original config.json with `changes`.
  void configure(const json& changes) {
    json config = json::parse(read_file(tiny_folder("bert-classifier") / "config.json"));
    config.update(changes);
    folder.write("config.json", config.dump());
  }

  void expect_refusal(const std::string& text) {
    EXPECT_THAT([&] { load_model(folder.path()); }, fails_with(ErrorKind::bad_input, text));
  }

  TemporaryFolder folder;
};

TEST_F(Checkpoint, WhatIsNotSupportedOrDoesNotMatchIsNamed) {
  const std::pair<json, const char*> cases[] = {
      {{{"model_type", "t5"}}, "architecture \"t5\""},
      {{{"model_type", nullptr}}, "no \"model_type\""},
      {{{"hidden_act", "mish"}}, "activation \"mish\""},
      {{{"position_embedding_type", "relative_key"}}, "relative_key"},
      {{{"is_decoder", true}}, "is_decoder"},
      {{{"auto_map", json::object()}}, "auto_map"},
      {{{"hidden_size", "wide"}}, "\"hidden_size\""},
      {{{"num_attention_heads", 0}}, "number of heads is 0"},
      {{{"num_attention_heads", 5}}, "among 5 heads"},
      {{{"num_hidden_layers", 3}}, "no tensor encoder.layer.2"},
      {{{"intermediate_size", 65}}, "shape [64, 32], but config.json implies [65, 32]"},
      {{{"id2label", {{"0", "a"}, {"7", "b"}}}}, "id2label/1"}};
  for (const auto& [changes, text] : cases) {
    configure(changes);
    expect_refusal(text);
  }
  folder.write("config.json", "{\"model_type\": \"be");
  expect_refusal("config.json");
}

TEST_F(Checkpoint, ScoringFollowsTheConfiguration) {
  EXPECT_EQ(read_card(folder.path()).scoring, Scoring::softmax);
  configure({{"problem_type", "multi_label_classification"}});
  EXPECT_EQ(read_card(folder.path()).scoring, Scoring::sigmoid);
  configure({{"problem_type", "regression"},
             {"sbert_ce_default_activation_function", "torch.nn.modules.linear.Identity"}});
  EXPECT_EQ(read_card(folder.path()).scoring, Scoring::identity);
  EXPECT_EQ(read_card(folder.path()).rerank_scoring, Scoring::identity);
}

TEST_F(Checkpoint, SentenceModelFilesSetPoolingNormalisingAndLength) {
  json modules = {{{"path", ""}, {"type", "sentence_transformers.models.Transformer"}},
                  {{"path", "1_Pooling"}, {"type", "sentence_transformers.models.Pooling"}},
                  {{"path", "2_Normalize"}, {"type", "sentence_transformers.models.Normalize"}}};
  folder.write("modules.json", modules.dump());
  folder.write("1_Pooling/config.json",
               R"({"pooling_mode_cls_token": true, "pooling_mode_mean_tokens": false})");
  folder.write("sentence_bert_config.json", R"({"max_seq_length": 20})");
  const ModelConfig config = load_model(folder.path()).card.config;
  EXPECT_EQ(config.pooling, Pooling::first);
  EXPECT_TRUE(config.normalize);
  EXPECT_EQ(config.max_tokens, 20);

  folder.write("1_Pooling/config.json", R"({"pooling_mode_max_tokens": true})");
  expect_refusal("pooling by max_tokens");
  modules[1]["type"] = "sentence_transformers.models.Dense";
  folder.write("modules.json", modules.dump());
  expect_refusal("models.Dense");
}

TEST(Card, ALaterVersionOrADamagedFieldIsNamed) {
  const json card = json::parse(card_to_json(load_tiny("bert-tagger").model->card));
  const std::pair<json, const char*> cases[] = {
      {{{"version", 6}}, "version 6"},
      {{{"version", 1e39}}, "version must be a whole number"},
      {{{"tasks", {"fly"}}}, "task \"fly\""},
      {{{"config", {{"width", -1}}}}, "width"},
      {{{"plan", {{"tensors", {{"tag.result", {{"bits", 99}}}}}}}}, "bits"},
      {{{"labels", nullptr}}, "labels"}};
  for (const auto& [changes, text] : cases) {
    json changed = card;
    changed.merge_patch(changes);
    EXPECT_THAT([&] { card_from_json(changed.dump()); }, fails_with(ErrorKind::bad_input, text));
  }
}

}  // namespace
}  // namespace tercet::test
