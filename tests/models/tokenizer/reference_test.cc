// Compares ids, type ids, offsets and words with those of the `tokenizers` package, through the
// digests that scripts/make_tokenizer_cases.py wrote.

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "core/digest.h"
#include "core/error.h"
#include "core/files.h"
#include "models/hub.h"
#include "models/tokenizer/tokenizer.h"
#include "models/tokenizer/unicode.h"
#include "tests/support/paths.h"

namespace tercet {
namespace {

using Json = nlohmann::json;

Json reference() {
  return Json::parse(read_file(test::source_folder() / "tests/data/reference/tokenizers.json"));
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
  const std::string text = read_file(test::data_folder() / name) + separator;
  std::vector<std::string> parts;
  for (std::size_t at = 0; at < text.size(); at += parts.back().size() + separator.size()) {
    parts.push_back(text.substr(at, text.find(separator, at) - at));
  }
  return parts;
}

std::string every_character() {
  std::string text;
  for (const CodeRange range : {CodeRange{0, 0xd7ff}, {0xe000, 0x334ff}, {0xe0000, 0xe01ff}}) {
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
  std::string repeated;
  for (int i = 0; i < 43691; ++i) repeated += "the";
  EXPECT_EQ(digest(*tokenizer_, {std::string(131072, 'a'), repeated, std::string(131072, ' ') + "x"}),
            expected_.value("long_words", ""));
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

}  // namespace
}  // namespace tercet
