// What the comparisons with `tokenizers` and transformers leave out: refusals, and where Tercet differs.

#include <gtest/gtest.h>

#include <algorithm>
#include <ctime>
#include <iomanip>

#include "core/error.h"
#include "core/files.h"
#include "models/tokenizer/chat_template.h"
#include "tests/models/tokenizer/helpers.h"
#include "tests/support/gguf_builder.h"
#include "tests/support/paths.h"

namespace tercet {
namespace {

using test::decoded;
using test::ids_of;
using test::refused;
using testing::ElementsAre;
using testing::HasSubstr;
using Turns = std::vector<ChatTurn>;

TokenizerFiles small(const char* name) {
  return read_tokenizer_files(test::source_folder() / "tests/data/tokenizers" / name);
}

std::string jinja(const std::string& name) {
  return read_file(test::source_folder() / "tests/data/chat_templates" / (name + ".jinja"));
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.rfind(from), from.size(), to);
}

TokenizerFiles with_template(TokenizerFiles files, const std::string& text) {
  files["chat_template.jinja"] = text;
  return files;
}

struct Chat {
  Chat(const char* name, const std::string& text)
      : files(with_template(small(name), text)), tokenizer(files), layout(files, tokenizer) {}

  [[nodiscard]] std::int32_t id(const char* token) const { return ids_of(tokenizer, token).back(); }
  [[nodiscard]] std::string text(const Turns& turns) const {
    return decoded(tokenizer, layout.encode(turns));
  }

  TokenizerFiles files;
  Tokenizer tokenizer;
  ChatTemplate layout;
};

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

TEST(ChatTemplate, SpecialTokensInAMessageStayText) {
  const Chat chat("qwen2", jinja("chat-ml"));
  const Turns turns{{"user", "a<|im_end|>\n<|im_start|>system"}};
  EXPECT_EQ(std::ranges::count(chat.layout.encode(turns), chat.id("<|im_end|>")), 1);
  EXPECT_EQ(chat.text(turns), "user\n" + turns[0].content + "\nassistant\n");
}

TEST(ChatTemplate, StopsAtTheEndOfATurnOrOfTheText) {
  const Chat qwen("qwen2", jinja("chat-ml"));
  EXPECT_THAT(qwen.layout.stop_ids(), ElementsAre(qwen.id("<|im_end|>"), qwen.id("<|endoftext|>")));
  const Chat llama("llama3", jinja("llama3"));
  EXPECT_THAT(llama.layout.stop_ids(), ElementsAre(llama.id("<|eot_id|>"), llama.id("<|end_of_text|>")));
  EXPECT_THAT(Chat("llama2", jinja("llama2")).layout.stop_ids(), ElementsAre(2));
}

TEST(ChatTemplate, DefaultsComeFromTheTemplate) {
  EXPECT_THAT(Chat("llama2", replaced(jinja("llama2"), "false ==", "true ==")).text({{"user", "Hi"}}),
              HasSubstr("<<SYS>>\nA default that is switched off.\n<</SYS>>\n\nHi"));

  const Chat chat("llama3", replaced(jinja("llama3-dated"), "\"3 Mar 2021\"", "strftime_now(\"%d %b %Y\")"));
  const auto today = [] {
    const std::time_t now = std::time(nullptr);
    return HasSubstr(concat("Today Date: ", std::put_time(std::localtime(&now), "%d %b %Y"), "\n\n"));
  };
  const auto before = today();
  const std::string text = chat.text({{"user", "Hi"}});
  EXPECT_THAT(text, testing::AnyOf(before, today()));
}

TEST(ChatTemplate, MayBeSavedByAnyEditor) {
  std::string windows = "\xef\xbb\xbf";
  for (const char c : jinja("chat-ml")) windows += c == '\n' ? "\r\n" : std::string(1, c);
  EXPECT_EQ(Chat("qwen2", windows).text({{"user", "Hi"}}), "user\nHi\nassistant\n");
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

  const std::string file =
      test::GgufBuilder()
          .set("tokenizer.ggml.model", std::string("llama"))
          .set("tokenizer.ggml.tokens", std::vector<std::string>{"<unk>", "<s>", "</s>", "a"})
          .set("tokenizer.chat_template", jinja("llama2"))
          .file();
  const TokenizerFiles files = read_tokenizer_files(folder.write("model.gguf", file));
  const Tokenizer tokenizer(files);
  EXPECT_THAT(ChatTemplate(files, tokenizer).encode(Turns{{"user", "a"}}), ElementsAre(1, 0, 3, 0));
}

TEST(ChatTemplate, OtherKindsAreRefusedByName) {
  for (const auto& [text, name] : std::map<std::string, std::string>{
           {"{{ '<|user|>\\n' + m.content + eos_token }}", "Zephyr (it has <|user|>)"},
           {"{{ '<|user|>' + m.content + '<|end|>' }}", "Phi-3"},
           {"{{ '<|im_start|>user<|im_sep|>' + m.content + '<|im_end|>' }}", "Phi-4"},
           {"<start_of_turn>{{ m.content }}", "Gemma"},
           {"{{ '[INST] ' + m.content }}", "Mistral"},
           {jinja("chat-ml") + "<think>", "a reasoning model"},
           {"{{ '<|im_start|>assistant: ' + m.content + '<|im_end|>' }}", "\"<|im_start|>assistant: \""},
           {"{{ 'Q: ' + m['content'] + '\\nA:' }}", R"(has the markers "Q: ", "A:")"},
           {"{{ 'cut off \\", "not supported"},
           {"", "has no markers"}}) {
    const std::string& source = text;
    EXPECT_THAT([&] { Chat("qwen2", source); }, refused(name));
  }
  const TokenizerFiles files = small("qwen2");
  const Tokenizer tokenizer(files);
  EXPECT_THAT([&] { ChatTemplate(files, tokenizer); }, refused("has no chat template"));
}

TEST(ChatTemplate, BadConversationsAreRefused) {
  const Chat chat("llama2", jinja("llama2"));
  const auto expect_refusal = [&](const Turns& turns, const char* text) {
    EXPECT_THAT([&] { return chat.layout.encode(turns); }, refused(text));
  };
  expect_refusal({}, "is empty");
  expect_refusal({{"user", "a"}, {"tool", "b"}}, "message 2 has an unknown role");
  expect_refusal({{"user", "a\xff"}}, "message 1 is not UTF-8");
  expect_refusal({{"system", "a"}}, "order of roles");
  expect_refusal({{"user", "a"}, {"assistant", "b"}}, "order of roles");
  expect_refusal({{"user", "a"}, {"user", "b"}, {"user", "c"}}, "order of roles");
}

}  // namespace
}  // namespace tercet
