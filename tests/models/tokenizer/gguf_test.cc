#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "core/files.h"
#include "tests/models/tokenizer/helpers.h"
#include "tests/support/gguf_builder.h"
#include "tests/support/paths.h"

namespace tercet {
namespace {

using test::decoded;
using test::GgufBuilder;
using test::ids_of;
using test::refused;
using testing::ElementsAre;
using Texts = std::vector<std::string>;

class GgufVocabulary : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(path_)) GTEST_SKIP() << path_ << " is absent";
  }

  const std::string path_ = test::data_folder() / "tokenizer" / ("ggml-vocab-" + GetParam() + ".gguf");
};

TEST_P(GgufVocabulary, EveryCaseOfLlamaCpp) {
  const Tokenizer tokenizer(read_tokenizer_files(path_));
  Texts texts = test::split_text(read_file(path_ + ".inp"), "\n__ggml_vocab_test__\n");
  Texts lines = test::split_text(read_file(path_ + ".out"), "\n");
  ASSERT_EQ(texts.size(), lines.size());
  ASSERT_GT(texts.size(), 40);
  for (std::size_t i = 0; i < texts.size(); ++i) {
    const std::vector<std::int32_t> ids = ids_of(tokenizer, texts[i], false);
    std::string found;
    for (const std::int32_t id : ids) found += ' ' + std::to_string(id);
    EXPECT_EQ(found, lines[i]) << texts[i];
    if (GetParam() != "bert-bge") {
      EXPECT_EQ(decoded(tokenizer, ids), texts[i]);
    }
  }
}

TEST_P(GgufVocabulary, VeryLongWords) {
  const Tokenizer tokenizer(read_tokenizer_files(path_));
  if (GetParam() == "bert-bge") {
    EXPECT_THAT(ids_of(tokenizer, std::string(131072, 'a')), ElementsAre(101, 100, 102));
    return;
  }
  for (const std::string& word : test::long_words())
    EXPECT_TRUE(decoded(tokenizer, ids_of(tokenizer, word)) == word);
}

INSTANTIATE_TEST_SUITE_P(Shared, GgufVocabulary, testing::Values("bert-bge", "gpt-2", "llama-spm"));

TEST(GgufTokenizer, PromptsAndTextsOfTheStories) {
  if (!std::filesystem::exists(test::data_folder())) GTEST_SKIP() << test::data_folder() << " is absent";
  for (const std::string& line :
       test::split_text(read_file(test::data_folder() / "stories260K-greedy.jsonl"), "\n")) {
    if (line.empty()) continue;
    const nlohmann::json story = nlohmann::json::parse(line);
    const Tokenizer tokenizer(read_tokenizer_files(test::data_folder() / story["model"].get<std::string>()));
    const auto prompt = story["prompt_ids"].get<std::vector<std::int32_t>>();
    EXPECT_EQ(ids_of(tokenizer, story["prompt"].get<std::string>()), prompt);
    EXPECT_EQ(decoded(tokenizer, story["ids"], prompt), story["text"].get<std::string>());
  }
}

GgufBuilder vocabulary(const std::string& model, const Texts& tokens) {
  return GgufBuilder().set("tokenizer.ggml.model", model).set("tokenizer.ggml.tokens", tokens);
}

GgufBuilder pieces() {
  return vocabulary("llama", {"<unk>", "<s>", "</s>", "\u2581", "a", "b", "ab", "ba", "\xff", "a\u00e9"});
}

TokenizerFiles files_of(const GgufBuilder& builder) {
  const test::TemporaryFolder folder;
  return read_tokenizer_files(folder.write("model.gguf", builder.file()));
}

Tokenizer load(const GgufBuilder& builder) {
  return Tokenizer(files_of(builder));
}

TEST(GgufTokenizer, SentencePieceSettingsAndTheirDefaults) {
  EXPECT_THAT(ids_of(load(pieces()), "aba</s>a\u00e9??"), ElementsAre(1, 3, 6, 4, 2, 3, 9, 0));
  EXPECT_THAT(
      ids_of(load(pieces().set("tokenizer.ggml.scores", std::vector<float>{0, 0, 0, 0, 0, 0, -2, -1, 0, 0})),
             "aba"),
      ElementsAre(1, 3, 4, 7));
  const Tokenizer bare = load(pieces()
                                  .set("tokenizer.ggml.add_bos_token", false)
                                  .set("tokenizer.ggml.add_eos_token", true)
                                  .set("tokenizer.ggml.add_space_prefix", false));
  EXPECT_THAT(ids_of(bare, "a"), ElementsAre(4, 2));
  EXPECT_EQ(decoded(bare, {3, 4, 8}), " a\ufffd");
}

TEST(GgufTokenizer, TokenTypesDecideWhatIsParsedAndShown) {
  const Tokenizer tokenizer =
      load(vocabulary("llama", {"<unk>", "<s>", "</s>", "\u2581", "a", "b", "ab", "ba", "bb", "a"})
               .set("tokenizer.ggml.token_type", std::vector{2, 3, 3, 1, 1, 1, 3, 4, 5, 1}));
  EXPECT_THAT(ids_of(tokenizer, "ab"), ElementsAre(1, 6));
  EXPECT_THAT(ids_of(tokenizer, "abbba", false), ElementsAre(3, 9, 5, 5, 7));
  EXPECT_EQ(decoded(tokenizer, {4, 6, 7, 8, 9}), "abaa");
}

TEST(GgufTokenizer, MergesGiveTheOrderWhereScoresDoNot) {
  const auto with = [](const auto& scores) {
    return load(
        pieces().set("tokenizer.ggml.scores", scores).set("tokenizer.ggml.merges", Texts{"b a", "a b"}));
  };
  EXPECT_THAT(ids_of(with(std::vector<float>(10, -1000)), "aba"), ElementsAre(1, 3, 4, 7));
  EXPECT_THAT(ids_of(with(std::vector{0, 0, 0, -9, -9, -9, -9, -9, -9, -9}), "aba"), ElementsAre(1, 3, 4, 7));
  EXPECT_THAT(ids_of(with(std::vector{0, 0, 0, 0, 0, 0, -1, -2, 0, 0}), "aba"), ElementsAre(1, 3, 6, 4));

  const Tokenizer forging = load(vocabulary("llama", {"<unk>", "<s>", "</s>", "\u2581", "<", "s", ">", "<s"})
                                     .set("tokenizer.ggml.merges", Texts{"< s", "<s >"}));
  EXPECT_THAT(ids_of(forging, "<s>", false), ElementsAre(3, 7, 6));
}

TEST(GgufTokenizer, SomeTokensHaveATypeByTheirText) {
  const Tokenizer tokenizer =
      load(vocabulary("llama", {"<unk>", "<s>", "</s>", "<|im_end|>", "<PRE>", "<|channel|>", "\u2581", "a"})
               .set("tokenizer.ggml.token_type", std::vector{2, 3, 3, 4, 1, 3, 1, 1})
               .set("tokenizer.ggml.eos_token_id", 7));
  EXPECT_THAT(ids_of(tokenizer, "<|im_end|><PRE><|channel|>a"), ElementsAre(1, 3, 4, 5, 6, 7));
  EXPECT_THAT(ids_of(tokenizer, "<|im_end|>", false), ElementsAre(6, 0));
  EXPECT_EQ(decoded(tokenizer, {3, 4, 5, 7}), "<|channel|>a");
}

TEST(GgufTokenizer, SpacesFollowTheSettingsThatLlamaCppActsOn) {
  EXPECT_THAT(ids_of(load(pieces().set("tokenizer.ggml.remove_extra_whitespaces", true)), "a  b"),
              ElementsAre(1, 3, 4, 3, 3, 5));
  EXPECT_THAT(ids_of(load(pieces().set("general.name", std::string("Phi-3 mini"))), "</s>  a<s> b"),
              ElementsAre(1, 2, 3, 4, 1, 3, 3, 5));
  EXPECT_THAT(
      ids_of(load(pieces().set("tokenizer.ggml.metaspace.prepend_scheme", std::string("first"))), " a<s>b"),
      ElementsAre(1, 3, 4, 1, 5));
  const GgufBuilder bytes = vocabulary("gpt2", {"a", "b", "ab", "ba", "\u0120"})
                                .set("tokenizer.ggml.pre", std::string("gpt-2"))
                                .set("tokenizer.ggml.merges", Texts{"a b", "b a", "a b"})
                                .set("tokenizer.ggml.add_space_prefix", true);
  EXPECT_THAT(ids_of(load(bytes), "aba"), ElementsAre(2, 0));
}

TEST(GgufTokenizer, TheTemplateForToolsTravelsToo) {
  const TokenizerFiles files = files_of(pieces()
                                            .set("tokenizer.chat_template", std::string("plain"))
                                            .set("tokenizer.chat_template.tool_use", std::string("tools")));
  EXPECT_EQ(files.at("chat_template.jinja"), "plain");
  EXPECT_EQ(files.at("additional_chat_templates/tool_use.jinja"), "tools");
}

TEST(GgufTokenizer, ACasedBertStaysCased) {
  const auto bert = [](const char* letter) {
    return vocabulary("bert", {"[UNK]", "[CLS]", "[SEP]", "\u2581a", letter, "b"})
        .set("tokenizer.ggml.unknown_token_id", 0)
        .set("tokenizer.ggml.bos_token_id", 1)
        .set("tokenizer.ggml.seperator_token_id", 2);
  };
  EXPECT_THAT(ids_of(load(bert("\u2581A")), "Ab b"), ElementsAre(1, 4, 5, 0, 2));
  EXPECT_THAT(ids_of(load(bert("\u2581c")), "Ab b"), ElementsAre(1, 3, 5, 0, 2));
  const auto without = [&](const std::string& option) {
    return load(bert("\u2581c").set("tokenizer.ggml.normalizer." + option, false));
  };
  EXPECT_THAT(ids_of(without("lowercase"), "A a"), ElementsAre(1, 0, 3, 2));
  EXPECT_THAT(ids_of(without("strip_accents"), "A \u00e1"), ElementsAre(1, 3, 0, 2));
}

TEST(GgufTokenizer, UnknownAndInconsistentOnesAreRefused) {
  const auto expect_refusal = [](const GgufBuilder& builder, const char* text) {
    EXPECT_THAT([&] { load(builder); }, refused(text));
  };
  const auto bytes = [] {
    return vocabulary("gpt2", {"a", "aa"}).set("tokenizer.ggml.merges", Texts{"a a"});
  };
  expect_refusal(GgufBuilder(), "has no tokenizer");
  expect_refusal(vocabulary("t5", {"a"}), "model \"t5\" is not supported");
  expect_refusal(bytes().set("tokenizer.ggml.pre", std::string("tekken")), "\"tekken\" is not supported");
  expect_refusal(bytes(), "lacks tokenizer.ggml.pre");
  expect_refusal(bytes().set("tokenizer.ggml.pre", std::string("llama3")),
                 "needs tokenizer.ggml.bos_token_id");
  expect_refusal(vocabulary("gpt2", {"a"}), "lacks tokenizer.ggml.merges");
  expect_refusal(pieces().set("tokenizer.ggml.scores", std::vector{0.0F}), "1 entries for 10 tokens");
  expect_refusal(pieces().set("tokenizer.ggml.token_type", std::vector(10, 0)), "unknown type 0");
  expect_refusal(bytes()
                     .set("tokenizer.ggml.pre", std::string("qwen2"))
                     .set("tokenizer.ggml.metaspace.prepend_scheme", std::string("first")),
                 "prepend_scheme \"first\"");
  expect_refusal(pieces().set("tokenizer.ggml.eos_token_id", 10), "eos_token_id is 10");
  expect_refusal(pieces().set("tokenizer.ggml.add_bos_token", 1), "add_bos_token has the wrong type");
  for (const std::string architecture : {"gpt2", "qwen2", "qwen3"})
    EXPECT_THAT(ids_of(load(bytes().set("general.architecture", architecture)), "aaa"), ElementsAre(1, 0));
}

}  // namespace
}  // namespace tercet
