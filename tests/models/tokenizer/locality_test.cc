// An owner's tokenizer must not let one word change the padded length by more than its own bytes.

#include <gtest/gtest.h>

#include <nlohmann/json.hpp>
#include <random>

#include "core/error.h"
#include "models/tokenizer/bytes.h"
#include "models/tokenizer/pattern.h"
#include "tests/models/tokenizer/helpers.h"
#include "tests/support/gguf_builder.h"
#include "tests/support/paths.h"

namespace tercet {
namespace {

using Json = nlohmann::json;
using test::ids_of;
using test::refused;
using Texts = std::vector<std::string>;

Json split(const std::string& pattern) {
  return {{"type", "Split"}, {"behavior", "Isolated"}, {"pattern", {{"Regex", pattern}}}};
}

Json byte_level(bool prefix = false, bool regex = false) {
  return {{"type", "ByteLevel"}, {"add_prefix_space", prefix}, {"use_regex", regex}};
}

Json metaspace(const char* scheme, bool splits, const char* mark = "\u2581") {
  return {{"type", "Metaspace"}, {"replacement", mark}, {"prepend_scheme", scheme}, {"split", splits}};
}

Json replace(const char* removed, const char* added) {
  return {{"type", "Replace"}, {"pattern", {{"String", removed}}}, {"content", added}};
}

Json prepend(const char* added) {
  return {{"type", "Prepend"}, {"prepend", added}};
}

Json step(const char* type) {
  return {{"type", type}};
}

/// A BPE tokenizer with every character of the byte alphabet and every byte token.
class Description {
 public:
  Description() {
    for (int byte = 0; byte < 256; ++byte) {
      std::string character;
      append_utf8(character, byte_alphabet[byte]);
      token(character).token(byte_token(byte));
    }
    token("\u2581").token("<unk>");
  }

  Description& token(const std::string& text) {
    Json& vocabulary = json_["model"]["vocab"];
    if (!vocabulary.contains(text)) vocabulary[text] = next_id_++;
    return *this;
  }

  Description& merge(const std::string& left, const std::string& right) {
    json_["model"]["merges"].push_back(Json::array({left, right}));
    return token(left).token(right).token(left + right);
  }

  Description& added(const std::string& content, const Texts& options = {}) {
    Json entry = {{"content", content}, {"id", next_id_++}, {"normalized", false}};
    for (const std::string& option : options) entry[option] = true;
    json_["added_tokens"].push_back(entry);
    return *this;
  }

  Description& normalizer(const std::vector<Json>& steps) {
    json_["normalizer"] = {{"type", "Sequence"}, {"normalizers", steps}};
    return *this;
  }

  Description& words(const std::vector<Json>& steps) {
    json_["pre_tokenizer"] = {{"type", "Sequence"}, {"pretokenizers", steps}};
    return *this;
  }

  Description& like_llama2() { return normalizer({prepend("\u2581"), replace(" ", "\u2581")}); }

  Description& model(const char* patch) {
    json_["model"].merge_patch(Json::parse(patch));
    return *this;
  }

  [[nodiscard]] Tokenizer build() const { return Tokenizer({{"tokenizer.json", json_.dump()}}); }

 private:
  Json json_ = Json::parse(R"({"model": {"type": "BPE", "merges": [], "byte_fallback": true}})");
  int next_id_ = 0;
};

void expect_refusal(const Description& description, const std::string& text) {
  EXPECT_THAT([&] { (void)description.build(); }, refused(text));
}

constexpr const char* kWordPiece = R"({"type": "WordPiece", "unk_token": "<unk>",
    "continuing_subword_prefix": "##", "max_input_chars_per_word": 10000})";

TEST(TokenizerLocality, PatternsThatReachAnotherWordAreRefused) {
  for (const char* pattern :
       {R"(secret.*)", R"(secret[\s\S]*)", R"(\S(?=.*secret)|\S+)", R"(\p{L}+(?! secret))",
        R"(secret | \S+|\S+ )", R"(secret\t)", R"(secret\n\p{L})", R"(\s+\p{L}+)", R"([^a]+)",
        R"((?:\p{L}{2} ?){3})", R"(a\x{20})", R"(a[\t-\r])", R"(a(?:b|)\P{L})", R"( \S+$)", R"(\n\b)",
        R"(\S+\n(?!\S)|\s+)", R"(\s+(?!\S))", R"([\r\n/]+ )"}) {
    SCOPED_TRACE(pattern);
    expect_refusal(Description().words({split(pattern), byte_level()}), "into another word");
  }
  expect_refusal(Description().like_llama2().words({split(R"(\S+)")}), "into another word");
  expect_refusal(Description().words({byte_level(), split(R"(\p{L}+)")}), "Split after ByteLevel");
}

TEST(TokenizerLocality, PatternsOfUnknownReachAreRefused) {
  for (const auto& [pattern, name] : std::map<std::string, std::string>{{R"((?<=secret ).)", "(?<="},
                                                                        {R"((?<!secret )\S+)", "(?<!"},
                                                                        {R"(^\S+)", "\"^\""},
                                                                        {R"(\G.)", "\\G"},
                                                                        {R"(secret\K.)", "\\K"},
                                                                        {R"((a)\1)", "\\1"},
                                                                        {R"(secret(*COMMIT)x|\S+)", "(*CO"},
                                                                        {R"((?x)a #)", "(?x)"},
                                                                        {R"(a(?R)?)", "(?R)"},
                                                                        {R"(a\Q \E)", "\\Q"},
                                                                        {R"(a\040)", "\\0"},
                                                                        {R"(a[] ])", "\"]\""},
                                                                        {R"(\p{N}{1,3}+)", "\"+\""},
                                                                        {R"(a{,3})", "starts no count"},
                                                                        {R"(a?\b\s)", "the word before"},
                                                                        {R"(s(?:\p{L}*)*\d)", "backtrack"}}) {
    expect_refusal(Description().words({split(pattern), byte_level()}), name);
  }
}

TEST(TokenizerLocality, StepsThatAddBytesOrHideBreaksAreRefused) {
  const auto with = [](const std::vector<Json>& steps) { return Description().normalizer(steps); };
  expect_refusal(with({replace("q", "\U0001f999")}), "Replace turns \"q\"");
  expect_refusal(with({replace("q", "\u1e69"), step("NFD")}), "Replace turns");
  expect_refusal(with({replace(" ", "_")}), "Replace turns \" \"");
  expect_refusal(with({replace("\n", "\r")}), "Replace turns \"\\x{a}\"");
  expect_refusal(with({prepend("\U0001f999")}), "stands for no space");
  expect_refusal(with({prepend(" "), prepend(" ")}), "second space");
  expect_refusal(with({step("BertNormalizer")}).words({byte_level(false, true)}), "handle_chinese_chars");
  expect_refusal(with({step("BertNormalizer"), step("BertNormalizer")}).words({step("BertPreTokenizer")}),
                 "a second time");
  expect_refusal(with({prepend("\u2581")}).words({byte_level()}), "three bytes");
  expect_refusal(with({replace(" ", "\u2581")}).words({byte_level()}), "ByteLevel rewrites");
  expect_refusal(Description().words({byte_level(), byte_level()}), "ByteLevel rewrites");
  expect_refusal(Description().words({byte_level(), metaspace("never", true)}), "Metaspace rewrites");
  expect_refusal(Description().words({metaspace("never", true, "e")}), "writes a space as \"e\"");
  expect_refusal(Description().words({split("[secrt]"), byte_level(true)}), "each piece");
  expect_refusal(Description().words({step("BertPreTokenizer"), metaspace("always", false)}), "each piece");
  expect_refusal(Description().like_llama2().model(R"({"vocab": {"\u2581": null}})"),
                 "several tokens of one byte");
  expect_refusal(Description().words({byte_level()}).model(R"({"vocab": {"\u0120": null}})"),
                 "several tokens of one byte");
}

TEST(TokenizerLocality, AddedTokensThatReachAnotherWordAreRefused) {
  const auto base = [] { return Description().words({byte_level(false, true)}); };
  for (const char* content : {"secret word", "secret ", "secret\n", "\nsecret"})
    expect_refusal(base().added(content), "can reach into another word");
  expect_refusal(Description().like_llama2().added("a\u2581b", {"normalized"}),
                 "can reach into another word");
  // Each word would pass on to the next whether its space was taken.
  expect_refusal(base().added("the", {"rstrip"}).added(" the"), "depends on the word before");
  expect_refusal(base().added(" the", {"single_word"}), "depends on the word before");
  expect_refusal(Description().like_llama2().added("e"), "is one byte");
  EXPECT_EQ(ids_of(base().added("<m>", {"lstrip", "rstrip"}).added("\n\n").build(), "a <m> b\n\n").size(), 4);
}

TEST(TokenizerLocality, WithoutACutNoTokenMayJoinWords) {
  const auto llama2 = [] { return Description().like_llama2(); };
  expect_refusal(llama2().merge("t", "\u2581"), "token \"t\u2581\" joins two words");
  expect_refusal(llama2().merge("t", "\t"), "joins two words");
  expect_refusal(llama2().merge("\n", "t"), "joins two words");
  expect_refusal(llama2().merge("<0x0A>", "t"), "merges a byte token");
  expect_refusal(llama2().merge("t", "q").model(R"({"vocab": {"q": 9000, "\u2581": 9000}})"), "the id 9000");
  expect_refusal(llama2().model(R"({"ignore_merges": true})"), "ignore_merges sees several words");
  expect_refusal(llama2().model(R"({"byte_fallback": false})"), "drops unknown characters");
  expect_refusal(Description().words({byte_level()}).merge("t", "\u0120"), "joins two words");
  expect_refusal(Description().words({split(R"(\p{N})"), byte_level()}).merge("\u010a", "t"),
                 "joins two words");
  expect_refusal(Description().words({metaspace("always", true)}).merge("\n", "t"), "joins two words");
  expect_refusal(Description().model(kWordPiece), "WordPiece sees several words");
  expect_refusal(llama2().words({step("BertPreTokenizer")}).model(kWordPiece),
                 "WordPiece sees several words");
  EXPECT_EQ(ids_of(llama2().merge("\u2581", "\u2581").merge(";", "\r").build(), " ;\r").size(), 2);

  const test::TemporaryFolder folder;
  const auto gguf =
      test::GgufBuilder()
          .set("tokenizer.ggml.model", std::string("llama"))
          .set("tokenizer.ggml.tokens", Texts{"<unk>", "<s>", "</s>", "\u2581", "a", "a\u2581"});
  const TokenizerFiles files = read_tokenizer_files(folder.write("model.gguf", gguf.file()));
  EXPECT_THAT([&] { const Tokenizer tokenizer(files); }, refused("joins two words"));
}

/// Every pair of these characters merges, so a cut that moves changes the ids.
Description merging_everything() {
  Description description;
  const Texts characters = {"a", "B", "1", ".", "/", "'", "s", "\u0120", "\u010a", "\u0109"};
  for (const std::string& left : characters) {
    for (const std::string& right : characters) description.merge(left, right);
  }
  return description;
}

/// Both halves of random texts must have the tokens that they have beside any other half.
void expect_local(const Tokenizer& tokenizer, std::mt19937& random) {
  const auto some = [&](std::string_view characters, int most) {
    std::string text;
    for (auto left = 1 + random() % most; left > 0; --left) text += characters[random() % characters.size()];
    return text;
  };
  for (int trial = 0; trial < 60; ++trial) {
    const std::string separator = some(" \t\n", 1);
    const auto half = [&](bool first) {
      const std::string text = some("aB1./'s \n\t", 6);
      if (first) return text + some("aB1./", 1) + (separator == "\n" ? separator : "");
      return (separator == "\n" ? some("aB1.", 1) : separator) + text;
    };
    const std::string left = half(true);
    const std::string right = half(false);
    // Alone, a line's last white space may be cut differently. It is a single character here, or none.
    std::vector<std::int32_t> apart = ids_of(tokenizer, left);
    for (const std::int32_t id : ids_of(tokenizer, right)) apart.push_back(id);
    ASSERT_EQ(ids_of(tokenizer, left + right), apart) << Json::array({left, right});
    ASSERT_LE(apart.size(), left.size() + right.size());
  }
}

TEST(TokenizerLocality, PatternsOfPublishedKindsPass) {
  const std::string tail = R"(| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
  const auto by_case = [](const std::string& suffix) {
    const std::string upper = R"([^\r\n\p{L}\p{N}]?[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}])";
    const std::string lower = R"([\p{Ll}\p{Lm}\p{Lo}\p{M}])";
    return upper + "*" + lower + "+" + suffix + "|" + upper + "+" + lower + "*" + suffix;
  };
  const std::map<std::string, Texts> kinds = {
      {"GPT-2", {gpt2_pattern}},
      {"Llama 3", {llama3_pattern}},
      {"Qwen2", {qwen2_pattern}},
      {"Tekken", {by_case("") + R"(|\p{N})" + tail}},
      {"GPT-4o", {by_case("(?i:'s|'t|'re|'ve|'m|'ll|'d)?") + R"(|\p{N}{1,3})" + tail}},
      {"DeepSeek V3",
       {R"(\p{N}{1,3})", "[\u4e00-\u9fa5\u3040-\u309f\u30a0-\u30ff]+",
        R"([!"#$%&'()*+,\-./:;<=>?@\[\\\]^_`{|}~][A-Za-z]+|[^\r\n\p{L}\p{P}\p{S}]?[\p{L}\p{M}]+)"
        R"(| ?[\p{P}\p{S}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)"}},
      {"digits from the right", {R"(\d{1,3}(?=(?:\d{3})*\b))", gpt2_pattern}},
      {"lines first", {"[\r\n]", R"(\s?\p{L}+)", R"(\s+$)", gpt2_pattern}}};
  std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed)
  for (const auto& [name, patterns] : kinds) {
    SCOPED_TRACE(name);
    std::vector<Json> steps;
    for (const std::string& pattern : patterns) steps.push_back(split(pattern));
    steps.push_back(byte_level());
    expect_local(merging_everything().words(steps).model(R"({"ignore_merges": true})").build(), random);
  }
}

TEST(TokenizerLocality, EveryRandomPatternThatPassesIsLocal) {
  std::mt19937 random(2);  // NOLINT(bugprone-random-generator-seed)
  const auto one_of = [&](const Texts& choices) { return choices[random() % choices.size()]; };
  const auto item = [&] {
    return one_of({"a", "\\p{L}", "\\d", "/", "\\.", " ", "\\s", "\\S", "\\n", "[\\n/]", "[^\\sa]", ".",
                   "\\W"}) +
           one_of({"", "", "?", "*", "+", "{2}", "+?", "*+"});
  };
  const auto sequence = [&] {
    std::string text;
    for (auto left = 1 + random() % 3; left > 0; --left) {
      text += one_of({item(), item(), item(), "(?=" + item() + ")", "(?!" + item() + ")", "$", "\\b",
                      "(?:" + item() + "|" + item() + item() + "){1,2}"});
    }
    return text;
  };
  Description description = merging_everything();
  int passed = 0;
  for (int trial = 0; trial < 600; ++trial) {
    const std::string first = sequence();
    const std::string second = sequence() + one_of({"|\\s", "|\\s+", "|\\s+(?!\\S)|\\s+"});
    SCOPED_TRACE(concat(first, " then ", second));
    try {
      expect_local(description.words({split(first), split(second), byte_level()}).build(), random);
      ++passed;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("not supported"));
    }
  }
  EXPECT_GT(passed, 60);
}

TEST(TokenizerLocality, AMegabyteOfMarksIsSortedAndGivesATokenAByte) {
  constexpr int pairs = 1 << 18;
  std::string marks = "1";
  std::string below = "1";
  std::string above;
  for (int pair = 0; pair < pairs; ++pair) {
    marks += "\u0301\u0323";
    below += "\u0323";
    above += "\u0301";
  }
  for (const char* form : {"NFC", "NFD"}) {
    const Tokenizer tokenizer =
        Description().normalizer({step(form)}).words({byte_level(false, true)}).build();
    const std::vector<std::int32_t> ids = ids_of(tokenizer, marks);
    EXPECT_EQ(ids.size(), marks.size());
    EXPECT_TRUE(ids == ids_of(Description().words({byte_level()}).build(), below + above));
  }
}

}  // namespace
}  // namespace tercet
