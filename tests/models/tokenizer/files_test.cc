#include <gtest/gtest.h>

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "models/tokenizer/bytes.h"
#include "models/tokenizer/tokenizer.h"
#include "tests/models/tokenizer/helpers.h"
#include "tests/support/paths.h"

namespace tercet {
namespace {

using Json = nlohmann::json;
using test::refused;
using testing::ElementsAre;
using testing::Key;

constexpr const char* vocabulary = "[PAD]\n[UNK]\n[CLS]\n[SEP]\nrain\n##ing\nRain\n";

auto building(TokenizerFiles files) {
  return [files = std::move(files)] { const Tokenizer tokenizer(files); };
}

TokenizerFiles tiny(const char* name) {
  return read_tokenizer_files(test::source_folder() / "tests/data/tiny" / name);
}

TokenizerFiles patched(const char* name, const char* patch) {
  Json description = Json::parse(tiny(name).at("tokenizer.json"));
  description.merge_patch(Json::parse(patch));
  return {{"tokenizer.json", description.dump()}};
}

std::vector<int> ids(const TokenizerFiles& files, std::string_view text) {
  return test::ids_of(Tokenizer(files), text);
}

TEST(TokenizerFiles, VocabularyMayBeSavedByAnyEditor) {
  const TokenizerFiles files{{"vocab.txt", "\xef\xbb\xbf[PAD]\r\n[UNK]\r\n[CLS]\r\n[SEP]\rrain \t\r\n##ing"}};
  EXPECT_THAT(ids(files, "[PAD] Raining snow"), ElementsAre(2, 0, 4, 5, 1, 3));
}

TEST(TokenizerFiles, CaseFollowsTheConfiguration) {
  EXPECT_THAT(ids({{"vocab.txt", vocabulary}}, "Rain"), ElementsAre(2, 4, 3));
  EXPECT_THAT(
      ids({{"vocab.txt", vocabulary}, {"tokenizer_config.json", R"({"do_lower_case": false})"}}, "Rain"),
      ElementsAre(2, 6, 3));
}

TEST(TokenizerFiles, CasedTokenizerJsonStaysCasedWithoutAConfiguration) {
  const TokenizerFiles files = tiny("bert-tagger");
  EXPECT_EQ(ids({{"tokenizer.json", files.at("tokenizer.json")}}, "Oslo"), ids(files, "Oslo"));
  EXPECT_NE(ids(files, "oslo"), ids(files, "Oslo"));
}

TEST(TokenizerFiles, OnlyWhatIsNeededIsRead) {
  const test::TemporaryFolder folder;
  folder.write("tokenizer.json", "{}");
  folder.write("vocab.txt", vocabulary);
  folder.write("tokenizer_config.json", R"({"do_lower_case": true, "name_or_path": "/home/owner/trial-7"})");
  const TokenizerFiles files = read_tokenizer_files(folder.path());
  EXPECT_THAT(files, ElementsAre(Key("tokenizer.json"), Key("tokenizer_config.json")));
  EXPECT_EQ(files.at("tokenizer_config.json"), R"({"do_lower_case":true})");
}

TEST(TokenizerFiles, TheArchitectureChoosesTheClassOfABareVocabulary) {
  const test::TemporaryFolder folder;
  const auto read = [&](const char* architecture) {
    folder.write("config.json", Json{{"model_type", architecture}}.dump());
    return read_tokenizer_files(folder.path());
  };
  folder.write("vocab.txt", vocabulary);
  EXPECT_THAT(ids(read("bert"), "rain"), ElementsAre(2, 4, 3));
  EXPECT_THAT(building(read("mpnet")), refused("\"MPNetTokenizer\" is not supported with vocab.txt"));

  // Qwen's pattern cuts between digits, and GPT-2's does not.
  Json tokens = {{"11", 256}, {"<|endoftext|>", 257}};
  for (std::size_t byte = 0; byte < byte_alphabet.size(); ++byte) {
    std::string token;
    append_utf8(token, byte_alphabet[byte]);
    tokens[token] = byte;
  }
  folder.write("vocab.json", tokens.dump());
  folder.write("merges.txt", "1 1\n");
  EXPECT_THAT(ids(read("gpt2"), "11"), ElementsAre(256));
  EXPECT_THAT(ids(read("qwen2"), "11"), ElementsAre('1', '1'));
  EXPECT_THAT(ids(read("qwen3"), "11"), ElementsAre('1', '1'));
}

TEST(TokenizerFiles, UnreadableFoldersAreExplained) {
  const test::TemporaryFolder folder;
  const auto read = [&] { return read_tokenizer_files(folder.path()); };
  EXPECT_THAT(read, refused("has no tokenizer"));
  folder.write("vocab.txt", "caf\xe9\n");
  EXPECT_THAT(read, refused("vocab.txt is not UTF-8 at byte 4"));
  folder.write("tokenizer.json", "version https://git-lfs.github.com/spec/v1\n");
  EXPECT_THAT(read, refused("git lfs pull"));
}

TEST(TokenizerFiles, UnknownPartsAreRefusedByName) {
  for (const auto& [patch, name] : std::map<std::string, std::string>{
           {R"({"normalizer": {"type": "Nmt"}})", "Nmt"},
           {R"({"pre_tokenizer": {"type": "Whitespace"}})", "Whitespace"},
           {R"({"pre_tokenizer": {"type": "Split", "behavior": "Removed"}})", "Removed"},
           {R"({"normalizer": {"type": "Replace", "pattern": {"Regex": " +"}}})", "Regex"},
           {R"({"model": {"type": "WordLevel"}})", "WordLevel"},
           {R"({"model": {"dropout": 0.1}})", "dropout"},
           {R"({"model": {"end_of_word_suffix": "</w>"}})", "end_of_word_suffix"},
           {R"({"post_processor": {"type": "Novel"}})", "Novel"}}) {
    EXPECT_THAT(building(patched("roberta-classifier", patch.c_str())),
                refused(name + "\" is not supported"));
  }
  EXPECT_THAT(building({{"vocab.txt", vocabulary},
                        {"tokenizer_config.json", R"({"tokenizer_class": "BertJapaneseTokenizer"})"}}),
              refused("BertJapaneseTokenizer"));
}

TEST(TokenizerFiles, MalformedFilesAreRefused) {
  EXPECT_THAT(building({}), refused("no tokenizer files"));
  EXPECT_THAT(building({{"vocab.txt", "[UNK]\n"}}), refused("lacks \"[CLS]\""));
  EXPECT_THAT(building({{"vocab.txt", "[CLS]\n[SEP]\n"}}), refused("lacks \"[UNK]\""));
  EXPECT_THAT(building({{"tokenizer.json", R"({"model": {"voc)"}}), refused("tokenizer.json is malformed"));
  EXPECT_THAT(building({{"tokenizer.json", std::string(100000, '[')}}), refused("levels deep"));
  EXPECT_THAT(building(patched("bert-classifier", R"({"model": {"vocab": {"a": -1}}})")), refused("-1"));
  EXPECT_THAT(building(patched("bert-classifier", R"({"post_processor": {"pair": []}})")),
              refused("exactly once"));
  EXPECT_THAT(building(patched("roberta-classifier", R"({"model": {"merges": ["q z"]}})")),
              refused("lacks \"qz\""));
  EXPECT_THAT(building(patched("roberta-classifier", R"({"model": {"merges": ["q"]}})")),
              refused("not two tokens"));
}

TEST(TokenizerFiles, PatternsThatCouldBeMisreadAreRefused) {
  const auto with_pattern = [](const char* pattern) {
    const Json split = {{"type", "Split"}, {"behavior", "Isolated"}, {"pattern", {{"Regex", pattern}}}};
    return building(patched("roberta-classifier", Json{{"pre_tokenizer", split}}.dump().c_str()));
  };
  EXPECT_THAT(with_pattern("[a-z&&b]"), refused("\"&&\" in a character class"));
  EXPECT_THAT(with_pattern("\\h+"), refused("it has \"\\h\""));
  EXPECT_THAT(with_pattern("(a"), refused("pattern is malformed"));
}

// Cards hold this form, so it must keep loading.
TokenizerFiles stored_gguf(int version = 1) {
  return {
      {"gguf_tokenizer.json", concat(R"({"version": )", version, R"(, "model": "llama", "bos": 1, "eos": 2,
      "unknown": 0, "add_eos_token": true, "tokens": ["<unk>", "<s>", "</s>", "\u2581", "a", "aa", [255]],
      "token_type": [2, 3, 3, 1, 1, 1, 1], "scores": [0, 0, 0, -1, -2, -3, -4]})")}};
}

TEST(TokenizerFiles, AGgufTokenizerIsVersioned) {
  EXPECT_THAT(ids(stored_gguf(), "aaa?"), ElementsAre(1, 3, 5, 4, 0, 2));
  const char* second = R"({"version": 2, "model": "llama", "bos": 1, "eos": 2, "unknown": 0,
      "tokens": ["<unk>", "<s>", "</s>", "\u2581", "a", "aa"], "token_type": [2, 3, 3, 1, 1, 1],
      "options": {"merges": ["a a"], "prepend_scheme": "first", "strip_right_except": [1]}})";
  EXPECT_THAT(ids({{"gguf_tokenizer.json", second}}, "aaa</s> a"), ElementsAre(1, 3, 5, 4, 2, 4));
  EXPECT_THAT(building(stored_gguf(3)), refused("version 3. Update Tercet"));
}

void collect_places(const Json& value, const std::string& place, std::vector<std::string>& places) {
  places.push_back(place);
  if (!value.is_structured()) return;
  int taken = 0;
  for (const auto& [key, inner] : value.items()) {
    if (value.size() > 20 && ++taken > 1) break;
    collect_places(inner, concat(place, "/", key), places);
  }
}

// A client builds its tokenizer from what the parties send, so no value may do worse than be refused.
TEST(TokenizerFiles, AnyValueOfTheWrongKindIsRefusedOrHarmless) {
  const Json wrong_values = Json::parse(R"([null, -1, 1e30, "", [], {}])");
  std::vector<TokenizerFiles> originals{stored_gguf(), tiny("bert-classifier"), tiny("roberta-classifier"),
                                        tiny("distilbert-classifier")};
  for (const char* name : {"metaspace-first", "llama2", "llama3", "unigram"}) {
    originals.push_back(read_tokenizer_files(test::source_folder() / "tests/data/tokenizers" / name));
  }
  for (const TokenizerFiles& original : originals) {
    for (const auto& [file, content] : original) {
      if (!file.ends_with(".json")) continue;
      const Json intact = Json::parse(content);
      std::vector<std::string> places;
      collect_places(intact, "", places);
      for (const std::string& place : places) {
        for (const Json& wrong : wrong_values) {
          Json damaged = intact;
          damaged[Json::json_pointer(place)] = wrong;
          TokenizerFiles files = original;
          files[file] = damaged.dump();
          try {
            EXPECT_LE(Tokenizer(files).encode("The [MASK] <mask>.", "caf\u00e9", {.truncate_to = 9}).size(),
                      9);
          } catch (const Error& error) {
            EXPECT_EQ(error.kind(), ErrorKind::bad_input) << place << ": " << error.what();
          }
        }
      }
    }
  }
}

TEST(TokenizerInput, BadTextIsRefusedWithoutBeingShown) {
  const Tokenizer tokenizer(TokenizerFiles{{"vocab.txt", vocabulary}});
  for (const char* text : {"rain\xe2\x82", "rain\xff", "rain\xed\xa0\x80", "rain\xc0\xaf"}) {
    EXPECT_THAT([&] { return tokenizer.encode(text); }, refused("the text is not UTF-8 at byte 5."));
    EXPECT_THAT([&] { return tokenizer.encode("rain", text); }, refused("the second text"));
  }
  EXPECT_THAT([&] { return tokenizer.encode("a", "b", {.truncate_to = 2}); },
              refused("special tokens alone take 3"));
}

}  // namespace
}  // namespace tercet
