// generate, chat and perplexity on the clear engines, and their errors.

#include "tests/tools/command/tiny_models.h"

namespace tercet::test {
namespace {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

constexpr int kContext = 128;

Words clear(const std::string& command, const std::string& model) {
  return {command, "--clear", "float", "--model", model};
}

class Generation : public TinyModelTest {
 protected:
  /// Its reply to "Once upon a time" has " cat" as its 14th token.
  const Words generate = clear("generate", tiny("gpt2"));
  const json reference = read_json(tiny("gpt2") + "/expected.json").at("greedy").at(0);

  /// A prompt of this many tokens.
  static std::string letters(int count) { return std::string(count, 'z'); }
};

TEST_F(Generation, EnginesGiveTransformersTextFromFoldersAndGguf) {
  for (const std::string name : {"gpt2", "llama3", "qwen2", "qwen3"}) {
    expect_reference_text(name, {"--clear", "float", "--model", tiny(name)}, 1e-3, 1e-4);
    expect_reference_text(name, {"--clear", "fixed", "--model", tiny(name + ".gguf")}, 0.1, 0.005);
  }
}

TEST_F(Generation, OnePromptIsStreamedAsItIsAndSeveralTakeALineEach) {
  const Words sixteen = generate + Words{"--max-tokens", "16"};
  EXPECT_EQ(tercet(sixteen + Words{"Once upon a time"}).out, reference.at("text").get<std::string>() + '\n');

  std::string prompts;
  std::string expected;
  const std::string pair = tercet(sixteen + Words{"Once upon a time", "the cat"}).out;
  EXPECT_THAT(pair, HasSubstr(" cat4\\u0019\n"));
  for (int count = 0; count < 20; ++count, expected += pair) prompts += "Once upon a time\nthe cat\n";
  EXPECT_EQ(tercet(sixteen + Words{"--input", "-"}, {.input = prompts}).out, expected);
}

TEST_F(Generation, StopsAtAStringOrAToken) {
  const std::string text = reference.at("text");
  const json& ids = reference.at("ids");
  const json stopped =
      results(generate + Words{"--stop", "[a, b]", "--stop", "at4", "Once upon a time"}).at(0);
  EXPECT_EQ(stopped.at("text"), text.substr(0, text.find("at4")));
  EXPECT_EQ(stopped.at("ids"), json(ids.begin(), ids.begin() + 15));
  EXPECT_EQ(stopped.at("finish_reason"), "stop");

  const std::string model = copy_of("gpt2");
  folder.write("gpt2/generation_config.json", json{{"eos_token_id", ids.at(13)}}.dump());
  const json ended = results(clear("generate", model) + Words{"--stop", "l!", "Once upon a time"}).at(0);
  EXPECT_EQ(ended.at("text"), text.substr(0, text.find(" cat")));
  EXPECT_EQ(ended.at("ids"), json(ids.begin(), ids.begin() + 13));
  EXPECT_EQ(ended.at("finish_reason"), "stop");
}

TEST_F(Generation, EndsWithTheContextAndRefusesAPromptBeyondIt) {
  const json reply = results(generate + Words{letters(kContext - 3)}).at(0);
  EXPECT_EQ(reply.at("ids").size(), 3);
  EXPECT_EQ(reply.at("finish_reason"), "length");

  const Words local = {"generate", "--local", "--model", tiny("gpt2")};
  expect_failure(2, local + Words{letters(200)}, "has 200 tokens, and the model's context is 128");
  expect_failure(2, local + Words{"a", letters(kContext)}, "record 2: the prompt has 128 tokens");
  expect_failure(2, local + Words{"--pad-to", "8", letters(9)}, "--pad-to allows at most 8");
  EXPECT_FALSE(std::filesystem::exists(home())) << "parties were started for a request that could not run";
}

TEST_F(Generation, AnEmptyPromptStartsAText) {
  EXPECT_EQ(results(generate + Words{""}), results(generate + Words{"<|endoftext|>"}));
  EXPECT_EQ(results(clear("generate", tiny("llama3")) + Words{""}).at(0).at("prompt_tokens"), 1);
}

TEST_F(Generation, ASeedRepeatsASampleWhateverItsNeighbours) {
  const Words warm = generate + Words{"--temperature", "1.5", "--max-tokens", "12"};
  const auto ids = [&](const Words& more) { return results(warm + more).back().at("ids"); };
  const json sample = ids({"--seed", "0", "the cat"});
  EXPECT_EQ(ids({"--seed", "0", "a", "b", "the cat"}), sample);
  EXPECT_EQ(ids({"--seed", "0", "--top-k", "100000", "--pad-to", "40", "the cat"}), sample);
  EXPECT_NE(ids({"--seed", "18446744073709551615", "the cat"}), sample);
  EXPECT_NE(ids({"the cat"}), ids({"the cat"}));

  const auto greedy = results(generate + Words{"the cat"});
  EXPECT_EQ(results(generate + Words{"--temperature", "1e-9", "the cat"}), greedy);
  EXPECT_EQ(results(generate + Words{"--temperature", "2", "--top-k", "1", "the cat"}), greedy);
}

TEST_F(Generation, PerplexityCutsConsecutiveWindows) {
  const json expected = read_json(tiny("gpt2") + "/expected.json");
  const std::string text = expected.at("text");
  ASSERT_EQ(expected.at("ids").size(), 36);
  const Words perplexity = clear("perplexity", tiny("gpt2")) + Words{"--input", "-", "--context"};

  const json first = results(perplexity + Words{"10", "--windows", "1"}, "\xEF\xBB\xBF" + text).at(0);
  EXPECT_EQ(first.at("tokens"), 9);
  EXPECT_NEAR(first.at("perplexity").get<double>() / reference_perplexity(expected, 9), 1, 1e-4);
  EXPECT_EQ(results(perplexity + Words{"17"}, text).at(0).at("tokens"), 16 + 16 + 1);
  EXPECT_EQ(results(perplexity + Words{"35"}, text).at(0).at("tokens"), 34);

  const json twice = results(perplexity + Words{"36", "--windows", "9"}, text + text).at(0);
  EXPECT_EQ(twice.at("windows"), 2);
  EXPECT_NEAR(twice.at("perplexity").get<double>() / reference_perplexity(expected, 35), 1, 1e-4);
}

TEST_F(Generation, ChatKeepsTheConversationInTheModelsTemplate) {
  const Words four = {"--max-tokens", "4"};
  const std::vector<json> replies =
      results(clear("chat", tiny("qwen2")) + four + Words{"--system", "Be"}, "\xEF\xBB\xBFHi\r\n\r\nWhy?");
  ASSERT_EQ(replies.size(), 2);
  const auto turn = [](const std::string& role, const std::string& text) {
    return "<|im_start|>" + role + '\n' + text + "<|im_end|>\n";
  };
  const std::string prompt = turn("system", "Be") + turn("user", "Hi") +
                             turn("assistant", replies[0].at("text")) + turn("user", "Why?") +
                             "<|im_start|>assistant\n";
  json expected = results(clear("generate", tiny("qwen2")) + four + Words{prompt}).at(0);
  expected.erase("row");
  EXPECT_EQ(replies[1], expected);

  const std::string utf16("\xFF\xFEH\0i\0\n\0W\0h\0y\0?\0\n\0", 18);
  EXPECT_EQ(results(clear("chat", tiny("qwen2")) + four + Words{"--system", "Be"}, utf16), replies);
}

TEST_F(Generation, ChatDropsItsOldestTurns) {
  const Words chat = clear("chat", tiny("llama3")) + Words{"--max-tokens", "2"};
  const std::vector<json> replies = results(chat, letters(60) + "\na\n" + letters(90) + '\n');
  EXPECT_THAT(last_messages, HasSubstr("oldest 4 turns are dropped"));
  EXPECT_EQ(replies.at(2), results(chat, letters(90)).at(0));
  EXPECT_THAT(last_messages, Not(HasSubstr("dropped")));
  EXPECT_EQ(tercet(chat, {.input = letters(200)}).code, 2);
}

TEST_F(Generation, InspectShowsADecoder) {
  const std::string card = tercet({"model", "inspect", tiny("llama3.gguf")}).out;
  EXPECT_THAT(card, HasSubstr("4 heads (2 of keys and values)"));
  EXPECT_THAT(card, ContainsRegex("context +128\ntasks +generate, score\nstop ids +281"));
  EXPECT_THAT(card, HasSubstr("widths proven"));
}

TEST_F(Generation, BadUsageExitsWithTwoBeforeAnyPartyStarts) {
  const Words gpt2 = {"--local", "--model", tiny("gpt2")};
  const Words local = Words{"generate", "a"} + gpt2;
  expect_failure(2, local + Words{"--temperature", "-1"}, "--temperature takes");
  expect_failure(2, local + Words{"--temperature", "nan"}, "--temperature takes");
  expect_failure(2, local + Words{"--temperature", "101"}, "to 100");
  expect_failure(2, local + Words{"--seed", "-1"}, "--seed takes");
  expect_failure(2, local + Words{"--max-tokens", "0"}, "--max-tokens takes");
  expect_failure(2, local + Words{"--stop", ""}, "stop string is empty");
  expect_failure(2, local + Words{"--stop", "\xA9"}, "stop string");
  expect_failure(2, Words{"perplexity", "a"} + gpt2, "at least 2 tokens");
  expect_failure(2, Words{"perplexity", "a b", "--context", "129"} + gpt2,
                 "from 2 to the model's context, 128");
  expect_failure(2, Words{"classify", "a"} + gpt2, "it is a decoder");
  expect_failure(2, {"generate", "--local", "--model", tiny(), "a"}, "it is an encoder");
  expect_failure(2, {"bench", "model", "--model", tiny(), "--tokens", "4", "--new-tokens", "2"},
                 "it is an encoder");
  expect_failure(2, Words{"bench", "model", "--tokens", "127", "--new-tokens", "2"} + gpt2, "context of 128");
  expect_failure(2, Words{"bench", "model", "--tokens", "4", "--prepared"} + gpt2, "is a decoder");

  expect_failure(2, Words{"chat"} + gpt2, "chat template");
  const std::string other = copy_of("qwen2");
  folder.write("qwen2/chat_template.jinja", "{% include 'other.jinja' %}");
  expect_failure(2, {"chat", "--local", "--model", other}, "chat template");
  EXPECT_FALSE(std::filesystem::exists(home()));
}

TEST_F(Generation, DamagedGgufFilesAreNamed) {
  const std::string sound = read_file(tiny("llama3.gguf"));
  const auto expect_refused = [&](const std::string& content, const std::string& message) {
    expect_failure(2, {"generate", "--local", "--model", folder.write("bad.gguf", content), "a"}, message);
  };
  const auto with_byte = [&](const std::string& name, std::size_t offset, char value) {
    std::string content = sound;
    content.at(content.find(name) + name.size() + offset) = value;
    return content;
  };
  expect_refused(sound.substr(0, sound.size() - 100), "cut off");
  expect_refused(sound.substr(0, 100), "cut off");
  // A tensor's name is followed by its rank, two sizes and its type, and a setting's by its type and value.
  expect_refused(with_byte("token_embd.weight", 4 + 16, 99), "type 99");
  expect_refused(with_byte("llama.block_count", 4, 3), "blk.2");
  expect_refused(with_byte("llama.feed_forward_length", 4, 64), "ffn_");
  EXPECT_FALSE(std::filesystem::exists(home()));
}

}  // namespace
}  // namespace tercet::test
