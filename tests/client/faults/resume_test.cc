#include "client/trios/resume.h"

#include "api/wire.h"
#include "client/cluster/upkeep.h"
#include "client/generate/prompt.h"
#include "runtime/encode/clear_model.h"
#include "tests/client/faults/trio.h"

namespace tercet::test {
namespace {

using Tokens = std::vector<std::int32_t>;

std::shared_ptr<const Model> planned(const std::string& name) {
  auto model = std::make_shared<Model>(load_model(tiny(name)));
  prove_plan(*model);
  return model;
}

Tokens first_tokens(const ClearModel& model, const Prompt& prompt, std::size_t count) {
  Tokens tokens;
  model.generate(prompt, [&](std::int32_t id) {
    tokens.push_back(id);
    return tokens.size() < count;
  });
  return tokens;
}

TEST(Resumption, GivesTheExactTokensOfAnUndisturbedReplyFromEveryPoint) {
  constexpr int kTokens = 8;
  for (const char* name : {"llama3", "gpt2"}) {
    const std::shared_ptr<const Model> model = planned(name);
    const ClearModel exact(model, ClearEngine::exact);
    // The second leaves room for only three more tokens in the padded prompt.
    for (const int padded : {16, model->card.config.max_tokens - 3}) {
      const Prompt prompt = prompt_to_continue(
          model->card, {5, 6, 7}, {.max_tokens = kTokens, .temperature = 2, .seed = 1, .pad_to = padded});
      const Tokens whole = first_tokens(exact, prompt, kTokens);
      for (int given = 1; given < kTokens; given += full_run() ? 1 : 5) {
        const Resumption rest =
            resume(model->card, Protocol::replicated, prompt, std::span(whole).first(given));
        EXPECT_EQ(rest.replayed, padded == 16 ? 0 : std::max(0, given - 3));
        EXPECT_EQ(first_tokens(exact, rest.prompt, kTokens),
                  Tokens(whole.begin() + given - rest.replayed, whole.end()))
            << name << ", padded to " << padded << ", after " << given;
      }
    }
  }
}

TEST(Resumption, HasAShapeThatSaysNothingOfTheTrueLength) {
  const ModelCard card = read_card(tiny("llama3"));
  for (const Protocol protocol : {Protocol::masked, Protocol::aby3}) {
    for (const int padded : {32, card.config.max_tokens - 3, card.config.max_tokens}) {
      const auto shape = [&](int length) {
        const Prompt prompt =
            prompt_to_continue(card, Tokens(length, 5), {.max_tokens = 20, .pad_to = padded});
        const Prompt rest = resume(card, protocol, prompt, Tokens(9, 6)).prompt;
        check_prompt(card, rest);
        return std::pair(rest.shape.prompt_tokens, rest.shape.new_tokens);
      };
      EXPECT_EQ(shape(1), shape(32));
    }
  }
}

class Resume : public testing::Test {
 protected:
  Resume() {
    trio.connect().share(tiny("qwen2"), "talk",
                         {.protocols = {sdk::Protocol::masked, sdk::Protocol::replicated}});
  }

  [[nodiscard]] sdk::Model open() const {
    return trio.connect(kPatient, sdk::Protocol::replicated).open("talk");
  }

  Trio trio;
  const sdk::Model reference = sdk::Client::clear(sdk::ClearEngine::exact).open(tiny("qwen2"));
  sdk::GenerateOptions options = {.max_tokens = 6, .temperature = 1.5, .seed = 7};
};

TEST_F(Resume, StreamsEachTokenOnceAndFindsAStopStringThatSpansTheFault) {
  std::vector<std::string> texts;
  options.on_token = [&](const sdk::Piece& piece) {
    texts.push_back(piece.text);
    return true;
  };
  options.temperature = 0;
  reference.generate("Once upon", options);
  options.stop = {texts.at(3) + texts.at(4)};
  texts.clear();
  const sdk::Generation expected = reference.generate("Once upon", options);
  ASSERT_EQ(expected.ids.size(), 5);
  const std::vector<std::string> expected_texts = std::exchange(texts, {});

  const Count replies = trio.cut_replies(1, kDecodeMethod, {2, 5});
  const sdk::Generation found = open().generate("Once upon", options);
  EXPECT_GT(*replies, 6);
  EXPECT_EQ(found.ids, expected.ids);
  EXPECT_EQ(found.text, expected.text);
  EXPECT_EQ(found.finish_reason, sdk::FinishReason::stop);
  EXPECT_EQ(found.prompt_tokens, expected.prompt_tokens);
  EXPECT_EQ(texts, expected_texts);
}

TEST_F(Resume, AChatKeepsItsDrawsThroughAFaultAndARefresh) {
  const sdk::Generation expected = reference.chat().reply("Hi", options);
  options.on_token = [&, is_first = true](const sdk::Piece&) mutable {
    if (std::exchange(is_first, false)) refresh_shares(trio.file());
    return true;
  };
  const Count replies = trio.cut_replies(2, kDecodeMethod, {3});
  EXPECT_EQ(open().chat().reply("Hi", options).ids, expected.ids);
  EXPECT_GT(*replies, options.max_tokens);
}

TEST_F(Resume, ReplaysWhatAPaddedPromptHasNoRoomFor) {
  options.pad_to = 127;
  options.max_tokens = 4;
  const Count replies = trio.cut_replies(0, kDecodeMethod, {3});
  EXPECT_EQ(open().generate("Once", options).ids, reference.generate("Once", options).ids);
  EXPECT_GT(*replies, options.max_tokens);
}

TEST_F(Resume, PartiesGetNewSharesOfALongerPrompt) {
  std::mutex mutex;
  std::vector<v1::DecodeRequest> received;
  trio.set_conduct(0, {.request = [&](std::string_view method, const std::string& bytes) {
                     const std::lock_guard lock(mutex);
                     if (method == kDecodeMethod) received.emplace_back().ParseFromString(bytes);
                   }});
  trio.cut_replies(1, kDecodeMethod, {3});
  EXPECT_EQ(trio.connect().open("talk").generate("Once upon", {.max_tokens = 6}).ids.size(), 6);

  const std::lock_guard lock(mutex);
  ASSERT_EQ(received.size(), 2);
  EXPECT_NE(received[0].session(), received[1].session());
  for (const int side : {0, 1})
    EXPECT_NE(received[0].input(side).SerializeAsString(), received[1].input(side).SerializeAsString());
  EXPECT_EQ(received[1].prompt_tokens() - received[0].prompt_tokens(), 6 - received[1].new_tokens());
}

TEST_F(Resume, ScoringGivesEachRowOnce) {
  // The parties score 128 tokens a step, so it takes a longer context for a window to have two replies.
  Model longer = load_model(tiny("llama3"));
  longer.card.config.max_tokens = 256;
  prove_plan(longer);
  Cluster(trio.file()).share_model("long", longer);
  const sdk::Model model = trio.connect().open("long");
  std::string text;
  while (model.tokenize(text).size() < 135) text += "a quiet day, ";
  const sdk::PerplexityOptions window = {.context = 136};
  const sdk::Perplexity expected = model.perplexity(text, window);

  const Count replies = trio.cut_replies(0, kDecodeMethod, {1});
  const sdk::Perplexity found = model.perplexity(text, window);
  EXPECT_GE(*replies, 4);
  EXPECT_EQ(found.tokens, expected.tokens);
  EXPECT_NEAR(found.perplexity / expected.perplexity, 1, 0.005);
}

TEST_F(Resume, WhatACallbackThrowsIsNoFault) {
  const Count calls = trio.count_calls(kDecodeMethod);
  options.on_token = [](const sdk::Piece&) -> bool { fail(ErrorKind::unavailable, "my own"); };
  EXPECT_THAT([&] { return open().generate("Once", options); }, fails_with(ErrorKind::unavailable, "my own"));
  EXPECT_EQ(*calls, 1);
}

}  // namespace
}  // namespace tercet::test
