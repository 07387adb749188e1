// Compares ids, type ids, offsets and words with those of the `tokenizers` package, through the
// digests that scripts/make_tokenizer_cases.py wrote. scripts/make_text_cases.py wrote those for decoders.

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <random>

#include "core/digest.h"
#include "core/error.h"
#include "core/files.h"
#include "models/hub/hub.h"
#include "models/tokenizer/chat_template.h"
#include "models/tokenizer/tokenizer.h"
#include "models/tokenizer/unicode.h"
#include "tests/models/tokenizer/helpers.h"
#include "tests/support/gguf_builder.h"
#include "tests/support/paths.h"

namespace tercet {
namespace {

using Json = nlohmann::json;

using test::decoded;
using test::ids_of;

Json reference(const char* file = "tokenizers.json") {
  return Json::parse(read_file(test::source_folder() / "tests/data/reference" / file));
}

std::string listing(const std::vector<Token>& tokens) {
  std::ostringstream text;
  for (const Token& token : tokens) {
    text << token.id << ' ' << token.type_id << ' ' << token.start << ' ' << token.end << ' ' << token.word
         << ';';
  }
  return text.str() + '\n';
}

std::string digest(const std::string& text) {
  return to_hex(Sha256().add(text).finish()).substr(0, 8);
}

std::string digest(const Tokenizer& tokenizer, const std::vector<std::string>& texts) {
  std::string all;
  for (const std::string& text : texts) all += listing(tokenizer.encode(text));
  return digest(all);
}

std::string digest(const std::vector<std::int32_t>& ids) {
  std::string all;
  for (const std::int32_t id : ids) all += concat(id, ' ');
  return digest(all);
}

void expect_cases(const Tokenizer& tokenizer, const Json& cases, const Json& expected) {
  std::istringstream digests(expected.at("cases").get<std::string>());
  for (const Json& item : cases) {
    std::optional<std::string_view> pair;
    if (item.contains("pair")) pair = item["pair"].get_ref<const std::string&>();
    EncodeOptions options{.special = item.value("special", true)};
    if (item.contains("limit")) options.truncate_to = item["limit"].get<std::size_t>();
    const std::string found = listing(tokenizer.encode(item["text"].get<std::string>(), pair, options));
    std::string wanted;
    digests >> wanted;
    EXPECT_EQ(digest(found), wanted) << item.dump() << " gave " << found;
  }
}

std::vector<std::string> split_data(const char* name, const std::string& separator) {
  return test::split_text(read_file(test::data_folder() / name), separator);
}

constexpr CodeRange swept[] = {{0, 0xd7ff}, {0xe000, 0x334ff}, {0xe0000, 0xe01ff}};

std::string every_character() {
  std::string text;
  for (const CodeRange range : swept) {
    for (char32_t code = range.first; code <= range.last; ++code) {
      for (const char32_t part : {U'a', code, U'1', code, U' '}) append_utf8(text, part);
    }
  }
  return text;
}

TEST(TokenizerReference, EveryPartAndKindOfFile) {
  const Json all = reference();
  int variants = 0;
  for (const auto& [name, variant] : all["expected"].items()) {
    if (!variant.contains("base")) continue;
    SCOPED_TRACE(name);
    TokenizerFiles files =
        read_tokenizer_files(test::source_folder() / "tests/data/tiny" / variant["base"].get<std::string>());
    for (const auto& [file, patch] : variant["patch"].items()) {
      Json content = Json::parse(files.contains(file) ? files[file] : "{}");
      content.merge_patch(patch);
      files[file] = patch.is_string() ? patch.get<std::string>() : content.dump();
    }
    const test::TemporaryFolder folder;
    for (const auto& [file, content] : files) {
      if (content != "null") folder.write(file, content);
    }
    expect_cases(Tokenizer(read_tokenizer_files(folder.path())), all["cases"], variant);
    ++variants;
  }
  EXPECT_GT(variants, 0);
}

class PublishedTokenizer : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    std::filesystem::path folder;
    try {
      folder = resolve_model(GetParam(), {.weights = false});
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
    tokenizer_ = std::make_unique<Tokenizer>(read_tokenizer_files(folder));
  }

  std::unique_ptr<Tokenizer> tokenizer_;
  const Json all_ = reference();
  const Json& expected_ = all_.at("expected").at(GetParam());
};

TEST_P(PublishedTokenizer, OddTexts) {
  expect_cases(*tokenizer_, all_["cases"], expected_);
  std::vector<std::string> words = test::long_words();
  words.resize(3);
  EXPECT_EQ(digest(*tokenizer_, words), expected_.value("long_words", ""));
  if (expected_.contains("every_character")) {
    EXPECT_EQ(digest(*tokenizer_, {every_character()}), expected_.value("every_character", ""));
  }
}

TEST_P(PublishedTokenizer, PublicData) {
  if (!std::filesystem::exists(test::data_folder())) GTEST_SKIP() << test::data_folder() << " is absent";
  EXPECT_EQ(digest(*tokenizer_, split_data("sst2-dev.tsv", "\n")), expected_.value("sst2", ""));
  EXPECT_EQ(digest(*tokenizer_, split_data("wikitext2-test-head.txt", "\n")),
            expected_.value("wikitext", ""));
  EXPECT_EQ(digest(*tokenizer_, split_data("tokenizer/ggml-vocab-gpt-2.gguf.inp", "\n__ggml_vocab_test__\n")),
            expected_.value("vocabulary_tests", ""));
}

INSTANTIATE_TEST_SUITE_P(Hub, PublishedTokenizer,
                         testing::Values("distilbert/distilbert-base-uncased-finetuned-sst-2-english",
                                         "sentence-transformers/all-MiniLM-L6-v2",
                                         "cross-encoder/ms-marco-MiniLM-L6-v2", "dslim/bert-base-NER",
                                         "google-bert/bert-base-uncased", "FacebookAI/roberta-base"));

/// The parameter is a hub id, or a folder of tests/data/tokenizers.
class NamedTokenizer : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    std::filesystem::path folder = test::source_folder() / "tests/data/tokenizers" / GetParam();
    try {
      if (GetParam().find('/') != std::string::npos) folder = resolve_model(GetParam(), {.weights = false});
    } catch (const Error& error) {
      GTEST_SKIP() << error.what();
    }
    files_ = read_tokenizer_files(folder);
    tokenizer_ = std::make_unique<Tokenizer>(files_);
  }

  TokenizerFiles files_;
  std::unique_ptr<Tokenizer> tokenizer_;
};

// scripts/make_multilingual_cases.py wrote these.
class MultilingualTokenizer : public NamedTokenizer {
 protected:
  void SetUp() override {
    if (GetParam() != "unigram" && !test::full_run()) GTEST_SKIP() << "needs scripts/test.sh --full";
    NamedTokenizer::SetUp();
  }

  const Json all_ = reference("multilingual.json");
  const Json& expected_ = all_.at(GetParam());
};

TEST_P(MultilingualTokenizer, ManyScriptsAndOddTexts) {
  expect_cases(*tokenizer_, all_["cases"], expected_);
  EXPECT_EQ(digest(*tokenizer_, test::long_words()), expected_.value("long_words", ""));

  const auto parts = all_["parts"].get<std::vector<std::string>>();
  std::minstd_rand random(1);  // NOLINT(bugprone-random-generator-seed)
  std::vector<std::string> texts(20000);
  for (std::string& text : texts) {
    for (auto left = 1 + random() % 12; left > 0; --left) text += parts[random() % parts.size()];
  }
  EXPECT_EQ(digest(*tokenizer_, texts), expected_.value("random", ""));

  for (const Json& item : all_["cases"]) texts.push_back(item["text"].get<std::string>());
  std::string lines;
  for (const std::string& text : texts) lines += decoded(*tokenizer_, ids_of(*tokenizer_, text)) + '\n';
  EXPECT_EQ(digest(lines), expected_.value("decoded", ""));
}

TEST_P(MultilingualTokenizer, EveryCharacterInEachPlaceOfACluster) {
  if (!test::full_run()) GTEST_SKIP() << "needs scripts/test.sh --full";
  std::string joined;
  for (const Json& context : all_["contexts"])
    joined += (joined.empty() ? "" : " ") + context.get<std::string>();
  const std::vector<std::string> between = test::split_text(joined, "{}");
  std::vector<std::string> texts;
  for (const CodeRange range : swept) {
    for (char32_t code = range.first; code <= range.last; ++code) {
      std::string& text = texts.emplace_back(between.front());
      for (const std::string& rest : std::span(between).subspan(1)) {
        append_utf8(text, code);
        text += rest;
      }
    }
  }
  EXPECT_EQ(digest(*tokenizer_, texts), expected_.value("contexts", ""));
}

INSTANTIATE_TEST_SUITE_P(Kinds, MultilingualTokenizer,
                         testing::Values("unigram", "FacebookAI/xlm-roberta-base",
                                         "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
                                         "sentence-transformers/all-mpnet-base-v2"));

TEST(TokenizerReference, XlmRobertasClassCutsAtWhiteSpace) {
  const Json all = reference("multilingual.json");
  const Json original =
      Json::parse(read_file(test::source_folder() / "tests/data/tokenizers/unigram/tokenizer.json"));
  ASSERT_FALSE(all.at("resaved").empty());
  for (const Json& form : all["resaved"]) {
    Json description = original;
    description["normalizer"] = {{"type", "Sequence"}, {"normalizers", form.at("steps")}};
    description["normalizer"]["normalizers"][0] = original["normalizer"];
    description["pre_tokenizer"] = original["pre_tokenizer"]["pretokenizers"][1];
    const test::TemporaryFolder folder;
    folder.write("tokenizer.json", description.dump());
    const auto load = [&] { return Tokenizer(read_tokenizer_files(folder.path())); };
    EXPECT_THAT(load, test::refused("is not supported"));
    folder.write("config.json", R"({"model_type": "xlm-roberta"})");
    expect_cases(load(), all["cases"], form);
  }
}

class DecoderTokenizer : public NamedTokenizer {
 protected:
  void expect_same_ids(const Tokenizer& other) const {
    for (const Json& item : all_["cases"]) {
      const auto text = item["text"].get<std::string>();
      const std::vector<std::int32_t> ids = ids_of(*tokenizer_, text);
      EXPECT_EQ(ids_of(other, text), ids) << text;
      EXPECT_EQ(decoded(other, ids), decoded(*tokenizer_, ids));
    }
  }

  const Json all_ = reference("text.json");
  const Json& expected_ = all_.at(GetParam());
};

TEST_P(DecoderTokenizer, EncodesAndDecodes) {
  expect_cases(*tokenizer_, all_["cases"], expected_);
  for (const Json& item : expected_.at("decodings")) {
    EXPECT_EQ(decoded(*tokenizer_, item[1], item[0]), item[2].get<std::string>());
  }
  EXPECT_EQ(decoded(*tokenizer_, {-1, 1 << 30}), "");
  EXPECT_EQ(digest(*tokenizer_, test::long_words()), expected_.value("long_words", ""));
  if (test::full_run()) {
    EXPECT_EQ(digest(*tokenizer_, {every_character()}), expected_.value("every_character", ""));
  }
  if (!std::filesystem::exists(test::data_folder())) GTEST_SKIP() << test::data_folder() << " is absent";
  EXPECT_EQ(digest(*tokenizer_, split_data("wikitext2-test-head.txt", "\n")),
            expected_.value("wikitext", ""));
}

INSTANTIATE_TEST_SUITE_P(Kinds, DecoderTokenizer,
                         testing::Values("llama2", "metaspace-first", "metaspace-split", "llama3", "qwen2",
                                         "openai-community/gpt2", "HuggingFaceTB/SmolLM2-135M-Instruct"));

class ChatTokenizer : public DecoderTokenizer {};

TEST_P(ChatTokenizer, PromptsAreThoseOfTransformers) {
  ASSERT_FALSE(expected_.at("chats").empty());
  for (const auto& [name, expected] : expected_.at("chats").items()) {
    if (name != "own") {
      files_["chat_template.jinja"] =
          read_file(test::source_folder() / "tests/data/chat_templates" / (name + ".jinja"));
    }
    const ChatTemplate chat(files_, *tokenizer_);
    std::string digests;
    for (const Json& conversation : all_["conversations"]) {
      std::vector<ChatTurn> turns;
      for (const Json& turn : conversation) turns.push_back({turn[0], turn[1]});
      digests += concat(digests.empty() ? "" : " ", digest(chat.lay_out(Conversation(turns)).ids));
    }
    EXPECT_EQ(digests, expected.get<std::string>()) << name;
  }
}

INSTANTIATE_TEST_SUITE_P(Kinds, ChatTokenizer,
                         testing::Values("llama2", "metaspace-first", "llama3", "qwen2",
                                         "HuggingFaceTB/SmolLM2-135M-Instruct"));

// scripts/make_chat_cases.py wrote these.
TEST(ChatTemplate, ToolsAndReasoningAreLaidOutAsByTransformers) {
  TokenizerFiles files = read_tokenizer_files(test::source_folder() / "tests/data/tokenizers/qwen2");
  files["chat_template.jinja"] =
      read_file(test::source_folder() / "tests/data/chat_templates/reasoning-tools.jinja");
  const Tokenizer tokenizer(files);
  const ChatTemplate chat(files, tokenizer);
  const Json cases = reference("chat.json").at("chats");
  ASSERT_FALSE(cases.empty());
  for (const Json& item : cases) {
    const ChatPrompt prompt = chat.lay_out(Conversation::parse(item[0].get<std::string>(), "a case"));
    EXPECT_EQ(digest(prompt.text), item[1].get<std::string>()) << prompt.text;
    EXPECT_EQ(digest(prompt.ids), item[2].get<std::string>()) << prompt.text;
  }
}

class ByteLevelTokenizer : public DecoderTokenizer {};

TEST_P(ByteLevelTokenizer, OtherFormsOfItsFilesGiveTheSameIds) {
  const Json description = Json::parse(files_.at("tokenizer.json"));
  const Json& vocabulary = description["model"]["vocab"];
  std::vector<std::string> tokens(vocabulary.size());
  for (const auto& [token, id] : vocabulary.items()) tokens.at(id) = token;
  std::vector<std::int32_t> types(tokens.size(), 1);
  Json config = {{"added_tokens_decoder", Json::object()}};
  for (const Json& token : description["added_tokens"]) {
    const auto id = token["id"].get<std::size_t>();
    tokens.resize(std::max(tokens.size(), id + 1));
    types.resize(tokens.size());
    tokens[id] = token["content"];
    types[id] = token["special"] == true ? 3 : 4;
    config["added_tokens_decoder"][concat(id)] = token;
  }
  std::vector<std::string> merges;
  std::string lines;
  for (const Json& merge : description["model"]["merges"]) {
    merges.push_back(merge.is_string() ? merge.get<std::string>()
                                       : merge[0].get<std::string>() + ' ' + merge[1].get<std::string>());
    lines += merges.back() + '\n';
  }

  const std::map<std::string, std::string> kinds = {
      {"llama3", "llama-bpe"}, {"qwen2", "qwen2"}, {"openai-community/gpt2", "gpt-2"}};
  const std::string kind = kinds.contains(GetParam()) ? kinds.at(GetParam()) : "smollm";
  const test::TemporaryFolder folder;
  const std::string file =
      test::GgufBuilder()
          .set("tokenizer.ggml.model", std::string("gpt2"))
          .set("tokenizer.ggml.pre", kind)
          .set("tokenizer.ggml.tokens", tokens)
          .set("tokenizer.ggml.token_type", types)
          .set("tokenizer.ggml.merges", merges)
          .set("tokenizer.ggml.bos_token_id", description["added_tokens"][0]["id"].get<std::int32_t>())
          .file();
  expect_same_ids(Tokenizer(read_tokenizer_files(folder.write("model.gguf", file))));

  if (kind == "qwen2") config["tokenizer_class"] = "Qwen2Tokenizer";
  if (kind == "qwen2" || kind == "gpt-2") {
    expect_same_ids(Tokenizer(TokenizerFiles{
        {"vocab.json", vocabulary.dump()}, {"merges.txt", lines}, {"tokenizer_config.json", config.dump()}}));
  }
}

INSTANTIATE_TEST_SUITE_P(Kinds, ByteLevelTokenizer,
                         testing::Values("llama3", "qwen2", "openai-community/gpt2",
                                         "HuggingFaceTB/SmolLM2-135M-Instruct"));

}  // namespace
}  // namespace tercet
