// What the comparisons with `tokenizers` and transformers leave out: refusals, and where Tercet differs.

#include <gtest/gtest.h>

#include "tests/models/tokenizer/helpers.h"
#include "tests/support/paths.h"

namespace tercet {
namespace {

using test::decoded;
using test::refused;

TokenizerFiles small(const char* name) {
  return read_tokenizer_files(test::source_folder() / "tests/data/tokenizers" / name);
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.rfind(from), from.size(), to);
}

TEST(TextStream, HoldsACharacterBackUntilItIsWhole) {
  const Tokenizer tokenizer(small("llama2"));
  TextStream stream(tokenizer, {});
  const auto add_byte = [&](int byte) { return stream.add(3 + byte); };
  EXPECT_EQ(add_byte(0xe2), "");
  EXPECT_EQ(add_byte(0x82), "");
  EXPECT_EQ(add_byte(0xac), "\u20ac");
  EXPECT_EQ(add_byte(0xff), "\ufffd");
  EXPECT_EQ(add_byte(0xe2), "");
  EXPECT_EQ(add_byte('a'), "\ufffda");
  EXPECT_EQ(add_byte(0xf0), "");
  EXPECT_EQ(add_byte(0x9f), "");
  EXPECT_EQ(stream.finish(), "\ufffd\ufffd");
  EXPECT_EQ(stream.finish(), "");
}

TEST(TextStream, WordPiecesAreJoined) {
  const Tokenizer tokenizer(TokenizerFiles{{"vocab.txt", "[UNK]\n[CLS]\n[SEP]\nrain\n##ing\n,\n"}});
  EXPECT_EQ(decoded(tokenizer, {1, 3, 4, 5, 3, 2}), "raining, rain");
}

TEST(TextStream, AnUnknownDecoderIsRefusedOnlyWhenTextIsWanted) {
  TokenizerFiles files = small("llama2");
  files["tokenizer.json"] = replaced(files["tokenizer.json"], "\"Fuse\"", "\"CTC\"");
  const Tokenizer tokenizer(files);
  EXPECT_THAT([&] { TextStream(tokenizer, {}); }, refused("decoder \"CTC\" is not supported"));
}

TEST(ChatTemplate, IsFoundWhereverCheckpointsKeepIt) {
  const test::TemporaryFolder folder;
  const auto found_after = [&](const char* file, const char* content) {
    folder.write(file, content);
    return read_tokenizer_files(folder.path())["chat_template.jinja"];
  };
  EXPECT_EQ(found_after("tokenizer.json", "{}"), "");
  EXPECT_EQ(found_after("chat_template.json", R"({"chat_template": "a"})"), "a");
  EXPECT_EQ(found_after("tokenizer_config.json", R"({"chat_template": "b"})"), "b");
  EXPECT_EQ(found_after("tokenizer_config.json", R"({"chat_template": [{"name": "tool_use", "template": "x"},
                                                                       {"name": "default", "template": "c"}]})"),
            "c");
  EXPECT_EQ(found_after("chat_template.jinja", "d"), "d");
}

}  // namespace
}  // namespace tercet
