#include <map>
#include <nlohmann/json.hpp>

#include "client/generate/prompt.h"
#include "client/generate/stop_strings.h"
#include "core/files.h"
#include "tests/support/errors.h"
#include "tests/support/paths.h"

namespace tercet {
namespace {

using sdk::FinishReason;

std::string tiny(const std::string& name) {
  return test::source_folder() / "tests/data/tiny" / name;
}

sdk::Model open_tiny(const std::string& name) {
  return sdk::Client::clear().open(tiny(name));
}

TEST(Tokenize, ACheckpointGivesTheIdsOfItsOpenModel) {
  const std::vector<std::int32_t> ids = sdk::tokenize(tiny("llama3"), "Hi there");
  EXPECT_GT(ids.size(), 1U);
  EXPECT_EQ(ids, open_tiny("llama3").tokenize("Hi there"));
}

TEST(StopStrings, HoldsBackOnlyWhatMayStartOne) {
  const std::vector<std::string> stops = {"aab", "é!", "b."};
  StopStrings text(stops);
  EXPECT_EQ(text.add("xa"), "x");
  EXPECT_EQ(text.add("aa"), "a");
  EXPECT_EQ(text.add("é"), "aa");
  EXPECT_EQ(text.add("è"), "éè");
  EXPECT_EQ(text.add("a"), "");
  EXPECT_FALSE(text.found());
  EXPECT_EQ(StopStrings(text).finish(), "a");

  EXPECT_EQ(text.add("aab. More"), "a");
  EXPECT_TRUE(text.found());
  EXPECT_EQ(text.add("More") + text.finish(), "");
}

TEST(PromptShape, DependsOnTheLengthOnlyThroughItsBucket) {
  const ModelCard card = {.config = {.vocabulary = 50'000, .max_tokens = 200},
                          .decoder = DecoderConfig(),
                          .tasks = {Task::generate}};
  for (const std::optional<int> pad_to : {std::optional<int>(), std::optional(200)}) {
    std::map<int, int> new_tokens;
    for (int length = 1; length < 200; ++length) {
      const Prompt prompt =
          prompt_to_continue(card, std::vector<std::int32_t>(length), {.max_tokens = 150, .pad_to = pad_to});
      EXPECT_GE(prompt.shape.new_tokens, std::min(150, 200 - length));
      const auto seen = new_tokens.emplace(prompt.shape.prompt_tokens, prompt.shape.new_tokens).first;
      ASSERT_EQ(prompt.shape.new_tokens, seen->second) << length;
    }
    using Counts = std::map<int, int>;
    EXPECT_EQ(
        new_tokens,
        (pad_to
             ? Counts{{200, 150}}
             : Counts{
                   {16, 150}, {32, 150}, {48, 150}, {64, 150}, {96, 135}, {128, 103}, {192, 71}, {200, 7}}));
  }
  const auto check_top_k = [&] { check_generation(card, {.temperature = 1, .top_k = 513}); };
  EXPECT_THAT(check_top_k, test::fails_with(ErrorKind::bad_input, "512"));
}

TEST(Generate, PiecesAddUpAndTheCallbackCanCancel) {
  const sdk::Model model = open_tiny("llama3");
  sdk::Generation seen;
  std::size_t wanted = 100;
  const sdk::GenerateOptions options = {
      .max_tokens = 16, .stop = {"jj!"}, .on_token = [&](const sdk::Piece& piece) {
        seen.text += piece.text;
        seen.ids.push_back(piece.id.value_or(-1));
        return seen.ids.size() < wanted;
      }};
  const sdk::Generation whole = model.generate("Once upon a time", options);
  EXPECT_EQ(whole.text, model.generate("Once upon a time", {.max_tokens = 16}).text);
  EXPECT_EQ(whole.text, seen.text);
  EXPECT_EQ(whole.ids, seen.ids);
  EXPECT_EQ(whole.finish_reason, FinishReason::length);

  seen = {};
  wanted = 3;
  const sdk::Generation cancelled = model.generate("Once upon a time", options);
  EXPECT_EQ(cancelled.ids, std::vector(whole.ids.begin(), whole.ids.begin() + 3));
  EXPECT_EQ(cancelled.text, seen.text);
  EXPECT_EQ(cancelled.finish_reason, FinishReason::cancelled);
}

TEST(Generate, AnExceptionFromTheSinkEndsEveryPrompt) {
  std::vector<std::size_t> delivered;
  const auto sink = [&](std::size_t index, const sdk::Generation&) {
    delivered.push_back(index);
    if (index == 2) throw Error(ErrorKind::refused, "enough");
  };
  const auto run = [&] {
    open_tiny("gpt2").generate_each(std::vector<sdk::Record>(40, "a"), sink, {.max_tokens = 3});
  };
  EXPECT_THAT(run, test::fails_with(ErrorKind::refused, "enough"));
  EXPECT_THAT(delivered, testing::ElementsAre(0, 1, 2));
}

TEST(Chat, AFailedTurnLeavesTheConversationAsItWas) {
  sdk::Chat chat = open_tiny("qwen2").chat({{"system", "Be brief."}});
  const sdk::Generation reply = chat.reply("Hi", {.max_tokens = 3});
  EXPECT_THAT([&] { chat.reply(std::string(200, 'z')); },
              test::fails_with(ErrorKind::bad_input, "context is 128"));
  using testing::FieldsAre;
  EXPECT_THAT(chat.messages(), testing::ElementsAre(FieldsAre("system", "Be brief."), FieldsAre("user", "Hi"),
                                                    FieldsAre("assistant", reply.text)));
}

/// The tiny Qwen2, with another template.
class WithTemplate : public testing::Test {
 protected:
  sdk::Model open(const std::string& text) {
    std::filesystem::copy(tiny("qwen2"), folder_.path());
    folder_.write("chat_template.jinja", text);
    return sdk::Client::clear().open(folder_.path());
  }

 private:
  test::TemporaryFolder folder_;
};

TEST_F(WithTemplate, ToolsAndThinkingReachIt) {
  const sdk::Model model = open("{{ messages[0].content }}{{ tools[0].name if tools }}{{ enable_thinking }}");
  const sdk::GenerateOptions options = {
      .max_tokens = 3, .tools = R"([{"name": "zz"}])", .enable_thinking = false};
  EXPECT_EQ(model.reply({{"user", "Hi"}}, options).ids, model.generate("HizzFalse", {.max_tokens = 3}).ids);
  EXPECT_EQ(model.chat().reply("Hi", options).prompt_tokens, model.tokenize("HizzFalse").size());
  EXPECT_EQ(model.chat().reply("Hi", {.max_tokens = 1}).prompt_tokens, model.tokenize("Hi").size());
}

TEST_F(WithTemplate, DroppedTextStillTakesItsRoom) {
  const sdk::Model model =
      open("{% for m in messages %}<|im_start|>{{ m.content if 'q' not in m.content }}{% endfor %}");
  const auto outcome = [&](char letter) {
    const sdk::Generation reply = model.reply({{"user", std::string(120, letter)}}, {.max_tokens = 20});
    EXPECT_EQ(reply.finish_reason, FinishReason::length);
    sdk::Chat chat = model.chat(std::vector<sdk::Message>(500, {"user", std::string(20, letter)}));
    chat.reply("z", {.max_tokens = 1});
    return std::pair(reply.ids.size(), chat.messages().size());
  };
  // With its marker and its seams, the long message counts as 123 tokens of the context's 128, and a short
  // one as 24.
  EXPECT_EQ(outcome('z'), std::pair(std::size_t{5}, std::size_t{5 + 2}));
  EXPECT_EQ(outcome('q'), outcome('z'));
  EXPECT_THAT(
      [&] {
        model.reply({{"user", std::string(60, 'q')}}, {.pad_to = 32});
      },
      test::fails_with(ErrorKind::bad_input, "counts as 63 tokens"));

  const ModelCard card = {
      .config = {.vocabulary = 9, .max_tokens = 200}, .decoder = DecoderConfig(), .tasks = {Task::generate}};
  EXPECT_EQ(prompt_to_continue(card, {1}, {}, 60).shape.prompt_tokens, 64);
}

TEST(Logits, AreThoseOfTransformers) {
  const auto expected = nlohmann::json::parse(read_file(tiny("qwen2/expected.json")));
  const auto found = open_tiny("qwen2").logits(expected.at("text").get<std::string>()).records;
  ASSERT_EQ(found.size(), expected.at("ids").size());
  for (std::size_t position = 0; position < found.size(); ++position) {
    EXPECT_EQ(found[position].id, expected.at("ids").at(position));
    EXPECT_THAT(found[position].logits,
                testing::Pointwise(testing::FloatNear(1e-3F),
                                   expected.at("logits").at(position).get<std::vector<float>>()));
  }
}

}  // namespace
}  // namespace tercet
