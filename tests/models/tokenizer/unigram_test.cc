// A character map and a Unigram vocabulary are the owner's, who may be hostile.

#include <gtest/gtest.h>

#include <map>
#include <nlohmann/json.hpp>
#include <random>

#include "core/error.h"
#include "core/files.h"
#include "tests/models/tokenizer/helpers.h"
#include "tests/support/paths.h"

namespace tercet {
namespace {

using Json = nlohmann::json;
using test::ids_of;
using test::refused;
using Rules = std::map<std::string, std::string>;

/// Each node has a block of 256 units for its children, the root's being the second.
struct Trie {
  explicit Trie(const Rules& rules = {}) {
    units[0] = 256 << 10;
    for (const auto& [key, replacement] : rules) {
      std::uint32_t node = 0;
      for (const unsigned char byte : key) {
        node = base(node) ^ byte;
        if (units[node] != 0) continue;
        link(node, units.size());
        units.resize(units.size() + 256);
      }
      units[node] |= 0x100;
      units[base(node)] = 1U << 31 | replacements.size();
      replacements += replacement + '\0';
    }
  }

  [[nodiscard]] std::uint32_t base(std::uint32_t node) const { return node ^ units[node] >> 10; }
  void link(std::uint32_t node, std::uint32_t children) {
    units[node] = (node ^ children) << 10 | node % 256;
  }

  [[nodiscard]] std::string bytes() const {
    const auto size = static_cast<std::uint32_t>(4 * units.size());
    return std::string(reinterpret_cast<const char*>(&size), 4) +
           std::string(reinterpret_cast<const char*>(units.data()), size) + replacements;
  }

  std::vector<std::uint32_t> units = std::vector<std::uint32_t>(512);
  std::string replacements;
};

Json precompiled(const std::string& bytes) {
  constexpr const char* digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string text;
  for (std::size_t bit = 0; bit < 8 * bytes.size(); bit += 6) {
    const unsigned pair =
        static_cast<unsigned char>(bytes[bit / 8]) << 8 | static_cast<unsigned char>(bytes[bit / 8 + 1]);
    text += digits[pair >> (10 - bit % 8) & 63];
  }
  return {{"type", "Precompiled"}, {"precompiled_charsmap", text}};
}

Json with_map(const std::string& bytes) {
  return {{"normalizer", precompiled(bytes)}};
}

Json with_rules(const Rules& rules) {
  return with_map(Trie(rules).bytes());
}

Tokenizer patched(const Json& patch = Json::object()) {
  static const Json original =
      Json::parse(read_file(test::source_folder() / "tests/data/tokenizers/unigram/tokenizer.json"));
  Json description = original;
  description.merge_patch(patch);
  return Tokenizer({{"tokenizer.json", description.dump()}});
}

void expect_refusal(const Json& patch, const std::string& text) {
  EXPECT_THAT([&] { (void)patched(patch); }, refused(text));
}

TEST(CharacterMap, MalformedMapsAreRefused) {
  const std::string intact = Trie(Rules{{"q", "a"}}).bytes();
  EXPECT_EQ(ids_of(patched(with_map(intact)), "q"), ids_of(patched(), "a"));
  expect_refusal({{"normalizer", {{"precompiled_charsmap", "AA*A"}}}}, "not Base64");
  expect_refusal(with_map(""), "cut off");
  expect_refusal(with_map(std::string(4, '\0')), "cut off");
  expect_refusal(with_map(intact.substr(0, 100)), "wrong size");
  expect_refusal(with_map(intact.substr(0, intact.size() - 1)), "does not end");
  expect_refusal(with_map(intact.substr(0, intact.size() - 2)), "lies outside");
  expect_refusal(with_rules({{"q", std::string(65, 'a')}}), "within 64 bytes");
  expect_refusal(with_rules({{"\xc3", "a"}}), "whole characters");
  expect_refusal(with_rules({{"q", "\xff"}}), "whole characters");

  Trie outside;
  outside.link(256 + 'q', 1 << 20);
  expect_refusal(with_map(outside.bytes()), "points outside");
  Trie cycle;
  for (std::uint32_t byte = 1; byte < 256; ++byte) cycle.link(256 + byte, 256);
  expect_refusal(with_map(cycle.bytes()), "more than 65536 paths");
}

TEST(CharacterMap, RulesThatJoinOrLengthenWordsAreRefused) {
  for (const Rules& rules : std::vector<Rules>{{{" ", ""}},
                                               {{" \u0301", " "}},
                                               {{"\t", "a"}},
                                               {{"\n", ""}},
                                               {{"\r", ""}},
                                               {{"\r\n", "a "}},
                                               {{"\u0600", "a"}},
                                               {{"\u0600 ", "a"}}}) {
    expect_refusal(with_rules(rules), "can join two words");
  }
  for (const Rules& rules : std::vector<Rules>{
           {{"q", "aa"}}, {{"q", "\u00e9"}}, {{"\u00bd", "a a a "}}, {{"q\u0301", "aaaa"}}, {{"\n", "  "}}}) {
    expect_refusal(with_rules(rules), "longer than NFKC");
  }
  EXPECT_EQ(ids_of(patched(with_rules({{"\u00bd", "a a a"}})), "\u00bd"), ids_of(patched(), "a a a"));
}

TEST(CharacterMap, NeedsToStandAloneBeforeACutAtAllWhiteSpace) {
  const Json map = precompiled(Trie().bytes());
  for (const Json& other : {map, Json{{"type", "NFD"}}}) {
    expect_refusal({{"normalizer", {{"type", "Sequence"}, {"normalizers", {map, other}}}}},
                   "not the only step");
  }
  const Json metaspace = {{"type", "Metaspace"}, {"replacement", "\u2581"}};
  expect_refusal({{"pre_tokenizer", metaspace}}, "not followed by WhitespaceSplit");
  expect_refusal({{"pre_tokenizer", nullptr}}, "not followed by WhitespaceSplit");
  expect_refusal({{"pre_tokenizer", metaspace}, {"normalizer", nullptr}}, "Unigram sees several words");
  // The word before could supply the first space.
  expect_refusal(Json::parse(R"({"added_tokens": [{"id": 99, "content": "  the", "normalized": true}]})"),
                 "depends on the word before");
}

TEST(CharacterMap, EveryRandomMapThatPassesIsLocal) {
  std::mt19937 random(3);  // NOLINT(bugprone-random-generator-seed)
  // NFKC lengthens none of these.
  const std::vector<std::string> parts = {"a",      "t",      "h",      "e",     "0",    "zip",
                                          " ",      "\t",     "\n",     "\r",    "\x01", "\u0301",
                                          "\u0600", "\u00a0", "\u200d", "\u2581"};
  const auto some = [&](unsigned least, unsigned most) {
    std::string text;
    for (auto left = least + random() % (most - least + 1); left > 0; --left)
      text += parts[random() % parts.size()];
    return text;
  };
  int passed = 0;
  for (int trial = 0; trial < 600; ++trial) {
    const Rules rules = {{some(1, 1), some(0, 2)}, {some(1, 2), some(0, 2)}};
    SCOPED_TRACE(Json(rules).dump());
    try {
      const Tokenizer tokenizer = patched(with_rules(rules));
      ++passed;
      for (int text = 0; text < 40; ++text) {
        const std::string left = some(0, 5);
        // A word starts with its separator: a mark after a space is in the space's cluster.
        std::string right(1, " \t\n"[random() % 3]);
        right += some(0, 5);
        const std::string whole = left + right;
        std::vector<std::int32_t> apart = ids_of(tokenizer, left, false);
        for (const std::int32_t id : ids_of(tokenizer, right, false)) apart.push_back(id);
        const std::vector<std::int32_t> ids = ids_of(tokenizer, whole, false);
        ASSERT_LE(ids.size(), whole.size() + 1);
        ASSERT_EQ(ids, apart) << Json(whole);
      }
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr("not supported"));
    }
  }
  EXPECT_GT(passed, 60);
}

TEST(CharacterMap, RemovedCharactersDoNotTurnTextIntoMarkup) {
  const std::vector<TextPart> parts = {{"\x01\x01\x01"}, {"aaa", true}, {"zip"}};
  const Tokenizer tokenizer = patched();
  const std::int32_t zip = ids_of(tokenizer, "zip", false).at(0);
  EXPECT_THAT(tokenizer.encode_parts(parts), testing::Not(testing::Contains(zip)));
}

TEST(CharacterMap, AMegabyteInOneClusterTakesLinearTime) {
  const Tokenizer tokenizer = patched(with_rules({}));
  for (const char* part : {"\u0301", "\u0915\u094d", "\u2764\u200d", "\u200d", "\u0600", "\u1100"}) {
    std::string text;
    while (text.size() < 1 << 20) text += part;
    EXPECT_LE(ids_of(tokenizer, text).size(), text.size());
  }
}

TEST(Unigram, MalformedModelsAreRefused) {
  const auto model = [](const char* patch) { return Json{{"model", Json::parse(patch)}}; };
  expect_refusal(model(R"({"unk_id": 1000})"), "outside its vocabulary");
  expect_refusal(model(R"({"vocab": []})"), "outside its vocabulary");
  expect_refusal(model(R"({"unk_id": null})"), "unk_id");
  expect_refusal(model(R"({"vocab": [["a"]]})"), "malformed");
  expect_refusal(model(R"({"byte_fallback": true})"), "byte_fallback\" is not supported");
  Json long_token = model(R"({"unk_id": 0, "vocab": [["", -1]]})");
  long_token["model"]["vocab"][0][0] = std::string(257, 'a');
  expect_refusal(long_token, "the limit is 256");
}

TEST(Unigram, TokensThatAllStartAlikeTakeLinearTime) {
  Json tokens = Json::array();
  for (std::size_t length = 0; length <= 256; ++length) tokens.push_back({std::string(length, 'a'), -1});
  const Json model = {{"unk_id", 0}, {"vocab", tokens}};
  const std::vector<std::int32_t> ids = ids_of(patched({{"model", model}}), std::string(1 << 18, 'a'), false);
  EXPECT_EQ(ids.size(), 1 + (1 << 10));  // The mark before the word is unknown.
  EXPECT_EQ(ids.back(), 256);
}

}  // namespace
}  // namespace tercet
