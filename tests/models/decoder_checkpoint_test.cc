#include <fstream>
#include <nlohmann/json.hpp>

#include "core/files.h"
#include "runtime/encode/clear_model.h"
#include "tests/models/fixtures/tiny_decoders.h"
#include "tests/models/fixtures/tiny_models.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet::test {
namespace {

using nlohmann::json;

DecoderConfig decoder_of(const std::filesystem::path& checkpoint) {
  return read_card(checkpoint).decoder.value_or(DecoderConfig{});
}

std::vector<double> frequencies_of(const std::filesystem::path& checkpoint) {
  return decoder_of(checkpoint).rotation.value_or(Rotation{}).frequencies;
}

class DecoderCheckpoint : public testing::Test {
 protected:
  /// A copy of a tiny checkpoint whose config.json has `changes`, in which a null removes a key.
  const std::filesystem::path& changed(const char* name, const json& changes) {
    std::filesystem::copy(
        tiny_folder(name), folder.path(),
        std::filesystem::copy_options::overwrite_existing | std::filesystem::copy_options::recursive);
    json config = json::parse(read_file(tiny_folder(name) / "config.json"));
    config.merge_patch(changes);
    folder.write("config.json", config.dump());
    return folder.path();
  }

  /// A copy of llama3.gguf with `bytes` written `offset` bytes after the start of `text`.
  std::filesystem::path patched(const std::string& text, std::size_t offset, const std::string& bytes) {
    std::string file = read_file(tiny_folder("llama3.gguf"));
    return folder.write("patched.gguf", file.replace(file.find(text) + offset, bytes.size(), bytes));
  }

  std::filesystem::path with_setting(const std::string& key, char value) {
    return patched(key, key.size() + sizeof(std::uint32_t), {value});
  }

  std::filesystem::path without(const std::string& name) { return patched(name, 0, "_"); }

  TemporaryFolder folder;
};

TEST_F(DecoderCheckpoint, WhatIsNotSupportedOrDoesNotMatchIsNamed) {
  const std::tuple<const char*, json, const char*> cases[] = {
      {"gpt2", {{"n_head", 5}}, "among 5 heads"},
      {"gpt2", {{"n_inner", nullptr}}, "shape [32, 56], but config.json implies [32, 128]"},
      {"gpt2", {{"n_positions", 64}}, "wpe.weight"},
      {"gpt2", {{"scale_attn_by_inverse_layer_idx", true}}, "scale_attn_by_inverse_layer_idx"},
      {"gpt2", {{"architectures", {"GPT2ForSequenceClassification"}}}, "GPT2ForSequenceClassification"},
      {"llama3", {{"num_hidden_layers", 3}}, "no tensor layers.2"},
      {"llama3", {{"num_attention_heads", 0}}, "number of heads is 0"},
      {"llama3", {{"num_key_value_heads", 3}}, "among 3 key heads"},
      {"llama3", {{"head_dim", 13}}, "cannot be rotated"},
      {"llama3", {{"head_dim", 1 << 30}}, "head width"},
      {"llama3", {{"head_dim", nullptr}}, "q_proj.weight"},
      {"llama3", {{"attention_bias", true}}, "no tensor layers.0.self_attn.q_proj.bias"},
      {"llama3", {{"mlp_bias", true}}, "no tensor layers.0.mlp.gate_proj.bias"},
      {"llama3", {{"rope_parameters", {{"rope_type", "yarn"}}}}, "\"yarn\""},
      {"llama3", {{"rope_scaling", {{"type", "dynamic"}}}}, "\"dynamic\""},
      {"llama3", {{"rope_scaling", "linear"}}, "rope_scaling"},
      {"llama3", {{"rope_parameters", {{"factor", 0}}}}, "factor"},
      {"llama3", {{"rope_parameters", {{"rope_theta", 0.001}}}}, "frequencies from 0 to 4"},
      {"llama3", {{"partial_rotary_factor", 0.5}}, "partial_rotary_factor"},
      {"llama3", {{"quantization_config", {{"bits", 4}}}}, "quantization_config"},
      {"qwen2", {{"tie_word_embeddings", false}}, "no tensor lm_head.weight"},
      {"qwen2",
       {{"use_sliding_window", true},
        {"sliding_window", 64},
        {"layer_types", nullptr},
        {"max_window_layers", 1}},
       "sliding window of 64"}};
  for (const auto& [name, changes, text] : cases) {
    const std::filesystem::path path = changed(name, changes);
    EXPECT_THAT([&] { read_card(path); }, fails_with(ErrorKind::bad_input, text));
  }
}

TEST_F(DecoderCheckpoint, AWindowThatMakesNoDifferenceIsAcceptedAndTheContextIsCapped) {
  const json sliding = {"sliding_attention", "sliding_attention"};
  for (const json& changes :
       {json{{"sliding_window", 64}, {"layer_types", sliding}},
        json{{"use_sliding_window", true}, {"sliding_window", 64}},
        json{{"use_sliding_window", true}, {"sliding_window", 128}, {"layer_types", sliding}}}) {
    EXPECT_EQ(read_card(changed("qwen2", changes)).config.max_tokens, 128);
  }
  EXPECT_EQ(read_card(changed("llama3", {{"max_position_embeddings", 131072}})).config.max_tokens,
            kMaxContext);
}

TEST_F(DecoderCheckpoint, RotationIsReadFromOlderKeysToo) {
  const auto older = [&](const char* name, const json& base, const json& scaling) {
    return frequencies_of(
        changed(name, {{"rope_parameters", nullptr}, {"rope_theta", base}, {"rope_scaling", scaling}}));
  };
  const auto near = [](const std::vector<double>& expected) {
    return testing::Pointwise(testing::DoubleNear(1e-12), expected);
  };
  EXPECT_THAT(older("qwen2", nullptr, nullptr), near({1, 0.1, 0.01, 0.001}));
  EXPECT_THAT(older("qwen2", 16, {{"type", "linear"}, {"factor", 2}}), near({0.5, 0.25, 0.125, 0.0625}));
  json scaling = json::parse(read_file(tiny_folder("llama3") / "config.json")).at("rope_parameters");
  scaling.erase("rope_theta");
  EXPECT_EQ(older("llama3", 500, scaling), frequencies_of(tiny_folder("llama3")));
}

TEST_F(DecoderCheckpoint, StopIdsComeFromTheGenerationConfigOrElseTheConfigOrTheGguf) {
  changed("llama3", {{"eos_token_id", {7, 281, 50256, -1}}});
  folder.write("generation_config.json", R"({"eos_token_id": [9, 7]})");
  EXPECT_THAT(decoder_of(folder.path()).stop_ids, testing::ElementsAre(9, 7));
  folder.write("generation_config.json", "{}");
  EXPECT_THAT(decoder_of(folder.path()).stop_ids, testing::ElementsAre(7, 281));
  folder.write("generation_config.json", R"({"eos_token_id": "end"})");
  EXPECT_THAT([&] { read_card(folder.path()); }, fails_with(ErrorKind::bad_input, "eos_token_id"));
  EXPECT_THAT(decoder_of(tiny_folder("llama3.gguf")).stop_ids, testing::ElementsAre(281, 278));
}

TEST_F(DecoderCheckpoint, AnInconsistentGgufIsNamed) {
  const auto expect_refusal = [](const std::filesystem::path& file, const char* text) {
    EXPECT_THAT([&] { read_card(file); }, fails_with(ErrorKind::bad_input, text));
  };
  expect_refusal(patched("llama", 0, "mamba"), "architecture \"mamba\"");
  expect_refusal(without("llama.block_count"), "no \"llama.block_count\"");
  expect_refusal(with_setting("llama.block_count", 3), "no tensor blk.2.");
  expect_refusal(with_setting("llama.block_count", 1), "no place for the tensor blk.1.");
  expect_refusal(with_setting("llama.feed_forward_length", 64),
                 "shape [56, 32], but its header implies [64, 32]");
  expect_refusal(with_setting("llama.attention.head_count_kv", 3), "among 3 key heads");
  expect_refusal(without("llama.attention.head_count_kv"), "attn_k.weight");
  expect_refusal(with_setting("llama.attention.value_length", 8), "value_length");
  expect_refusal(with_setting("llama.rope.dimension_count", 8), "rotating 8 of each head's 12");
  expect_refusal(without("token_embd.weight"), "no tensor token_embd.weight");
  expect_refusal(without("rope_freqs.weight"), "no place for the tensor _ope_freqs.weight");
}

TEST_F(DecoderCheckpoint, WeightsThatChangeAfterTheProofAreRefused) {
  const auto model = std::make_shared<Model>(load_model(changed("qwen2", json::object())));
  prove_plan(*model);
  const std::filesystem::path file = folder.path() / "model.safetensors";
  std::fstream(file).seekp(-4, std::ios::end).write("\0\0\0\0", 4);
  EXPECT_THAT([&] { all_logits(ClearModel(model, ClearEngine::fixed), {1}); },
              fails_with(ErrorKind::bad_input, "changed while it was in use"));
}

TEST(DecoderCard, EveryFieldIsChecked) {
  const ModelCard original = read_card(tiny_folder("llama3"));
  const json card = json::parse(card_to_json(original));
  EXPECT_EQ(card_to_json(card_from_json(card.dump())), card_to_json(original));
  const std::pair<json, const char*> cases[] = {
      {{{"version", 1}}, "which an encoder cannot"},
      {{{"tasks", {"embed"}}}, "which a decoder cannot"},
      {{{"decoder", nullptr}}, "which an encoder cannot"},
      {{{"config", {{"max_tokens", kMaxContext + 1}}}}, "context"},
      {{{"config", {{"token_types", 2}}}}, "token types"},
      {{{"decoder", {{"key_heads", 0}}}}, "key heads"},
      {{{"decoder", {{"key_heads", 3}}}}, "key heads"},
      {{{"decoder", {{"head_width", 1 << 30}}}}, "head width"},
      {{{"decoder", {{"head_width", 10}}}}, "6 pairs"},
      {{{"decoder", {{"gated", 1}}}}, "boolean"},
      {{{"decoder", {{"stop_ids", {282}}}}}, "stop id"},
      {{{"decoder", {{"stop_ids", {0.5}}}}}, "stop id"},
      {{{"decoder", {{"stop_ids", 1}}}}, "not a model card"},
      {{{"decoder", {{"rotation", {{"pairs", "thirds"}}}}}}, "thirds"},
      {{{"decoder", {{"rotation", {{"frequencies", {1, 1, 1, 1, 1, -1}}}}}}}, "from 0 to 4"}};
  for (const auto& [changes, text] : cases) {
    json damaged = card;
    damaged.merge_patch(changes);
    EXPECT_THAT([&] { card_from_json(damaged.dump()); }, fails_with(ErrorKind::bad_input, text));
  }
}

}  // namespace
}  // namespace tercet::test
