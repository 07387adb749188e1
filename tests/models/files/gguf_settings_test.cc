// What a GGUF file's settings do to its model. scripts/check_gguf_settings.py compares the same with
// llama.cpp.

#include <gtest/gtest.h>

#include <map>

#include "models/gguf/gguf.h"
#include "models/model.h"
#include "tests/support/errors.h"
#include "tests/support/gguf_builder.h"
#include "tests/support/paths.h"

namespace tercet {
namespace {

using testing::ElementsAre;
using testing::UnorderedElementsAre;
using Integers = std::vector<std::int64_t>;
using Texts = std::vector<std::string>;

/// A tiny model to change. Its weights become ones.
struct Variant {
  explicit Variant(const std::string& name) {
    const Gguf file(test::source_folder() / "tests/data/tiny" / (name + ".gguf"));
    settings = file.settings();
    for (const std::string& tensor : file.names()) shapes[tensor] = file.shape(tensor);
  }

  Variant& set(const std::string& key, const Gguf::Setting& value) {
    settings[key] = value;
    return *this;
  }

  Variant& tensor(const std::string& name, const std::vector<std::size_t>& shape) {
    shapes[name] = shape;
    return *this;
  }

  /// Gives the first tokens other texts.
  Variant& spell(const Texts& texts) {
    std::ranges::copy(texts, std::get<Texts>(settings["tokenizer.ggml.tokens"]).begin());
    return *this;
  }

  [[nodiscard]] ModelCard card() const {
    test::GgufBuilder builder;
    for (const auto& setting : settings)
      std::visit([&](const auto& value) { builder.set(setting.first, value); }, setting.second);
    std::string data;
    for (const auto& [name, shape] : shapes) {
      builder.tensor(name, {shape.rbegin(), shape.rend()}, 0, data.size());
      const std::size_t values = shape.front() * (shape.size() == 2 ? shape.back() : 1);
      for (std::size_t at = 0; at < (values + 7) / 8 * 8; ++at) data += test::GgufBuilder::bytes_of(1.0F);
    }
    const test::TemporaryFolder folder;
    return read_card(folder.write("model.gguf", builder.file(data)));
  }

  [[nodiscard]] DecoderConfig decoder() const { return card().decoder.value_or(DecoderConfig{}); }

  std::map<std::string, Gguf::Setting> settings;
  std::map<std::string, std::vector<std::size_t>> shapes;
};

TEST(GgufSettings, EndTokensAreKnownByTheirTextsToo) {
  const auto ends = [](const Variant& variant) { return variant.decoder().stop_ids; };
  // The end id is <|im_end|>, which stays first, and 277 is <|endoftext|>.
  EXPECT_THAT(ends(Variant("qwen2")), ElementsAre(279, 277));
  EXPECT_THAT(
      ends(Variant("qwen2").spell({"<|fim_prefix|>", "<|fim_pad|>", "<|repo_name|>", "<|file_sep|>"})),
      UnorderedElementsAre(279, 277, 1, 2, 3));
  EXPECT_THAT(ends(Variant("gpt2").spell({"<|fim_pad|>"}).set("tokenizer.ggml.fim_pad_token_id", 9)),
              ElementsAre(277, 9));
  EXPECT_THAT(ends(Variant("gpt2").spell({"<|end|>", "</s>"})), UnorderedElementsAre(277, 0, 1));
  EXPECT_THAT(ends(Variant("gpt2").spell({"<|end|>", "<|return|>", "<|call|>"})),
              UnorderedElementsAre(277, 1, 2));
  EXPECT_THAT(ends(Variant("gpt2").spell({"</s>", "<|tool_response>"})), ElementsAre(277, 1));
  Variant unnamed("gpt2");
  unnamed.settings.erase("tokenizer.ggml.eos_token_id");
  EXPECT_THAT(ends(unnamed.set("tokenizer.ggml.model", std::string("llama"))), ElementsAre(2, 277));
}

TEST(GgufSettings, WhatLlamaCppIgnoresOrAllowsIsAccepted) {
  EXPECT_EQ(Variant("llama3").set("llama.attention.sliding_window", 4).card().config.max_tokens, 128);
  EXPECT_EQ(Variant("llama3").set("llama.attention.head_count_kv", Integers{2, 2}).decoder().key_heads, 2);
  Variant unbiased("qwen2");
  std::erase_if(unbiased.shapes, [](const auto& entry) { return entry.first.ends_with(".bias"); });
  EXPECT_FALSE(unbiased.decoder().query_key_value_bias);
}

TEST(GgufSettings, WhatIsNotAppliedIsRefusedByName) {
  Variant adapter("llama3");
  adapter.shapes = {{"blk.0.attn_q.weight.lora_a", {4, 32}}};
  const std::pair<Variant, const char*> cases[] = {
      {adapter.set("general.type", std::string("adapter")), "it is an adapter"},
      {Variant("llama3").set("tokenizer.ggml.suppress_tokens", Integers{5}), "suppress_tokens"},
      {Variant("llama3").set("llama.nextn_predict_layers", 1), "nextn_predict_layers"},
      {Variant("llama3").set("llama.feed_forward_length", Integers{56, 28}), "different sizes (feed_forward"},
      {Variant("llama3").set("llama.rope.scaling.type", std::string("yarn")), "rope.scaling.type \"yarn\""},
      {Variant("llama3").tensor("blk.0.attn_qkv.weight", {96, 32}), "supported only for gpt2"},
      {Variant("llama3").tensor("blk.0.attn_q.scale", {1}), "blk.0.attn_q.scale"},
      {Variant("qwen2").tensor("rope_freqs.weight", {4}), "supported only for llama"},
      {Variant("qwen2").tensor("output.bias", {280}), "output.bias"},
      {Variant("gpt2").tensor("rope_freqs.weight", {4}), "supported only for llama"},
      {Variant("gpt2").set("gpt2.attention.head_count_kv", 2), "attn_qkv.weight"},
      {Variant("gpt2").set("gpt2.attention.value_length", 2), "value_length"}};
  for (const auto& entry : cases)
    EXPECT_THAT([&] { (void)entry.first.card(); }, test::fails_with(ErrorKind::bad_input, entry.second));
}

}  // namespace
}  // namespace tercet
