// Where a reply's text ends must not show in anything that a party sees.

#include "tests/client/faults/watched_trio.h"

namespace tercet::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Pair;

using Use = std::function<void(const sdk::Model&)>;

class PaddedReplies : public testing::Test {
 protected:
  PaddedReplies() { trio.connect().share(tiny("llama3"), "talk"); }

  View watch(const Use& use, int cut = -1) {
    return trio.watch([&] { use(trio.connect().open("talk")); }, cut);
  }

  /// The parties do not wait for a callback, so the last token of its bucket is held back until it has
  /// cancelled.
  Use cancelled_after(std::size_t tokens, sdk::GenerateOptions options = {.max_tokens = 40}) {
    return [=, this](const sdk::Model& model) mutable {
      held_reply = tokens < 16 ? 15 : 31;
      options.on_token = [tokens](const sdk::Piece&) mutable { return --tokens > 0; };
      EXPECT_EQ(model.generate("Once", options).ids.size(), tokens);
      held_reply = -1;
    };
  }

  static auto has_generated(int tokens) {
    return Contains(Pair("2 log", HasSubstr(concat("generated ", tokens, " tokens"))));
  }

  WatchedTrio trio;
  std::atomic<int>& held_reply = trio.held_reply;
};

TEST_F(PaddedReplies, LookAlikeWithinABucketWhateverEndsThem) {
  watch(cancelled_after(1, {.max_tokens = 1}));  // The parties load the model.
  const View first = watch(cancelled_after(1));
  EXPECT_THAT(first, has_generated(16));
  EXPECT_EQ(watch(cancelled_after(15)), first);
  const sdk::GenerateOptions throwing = {.max_tokens = 40,
                                         .on_token = [](const sdk::Piece&) -> bool { throw Trio::broken(); }};
  const Use thrown = [&](const sdk::Model& model) {
    held_reply = 15;
    EXPECT_THROW(model.generate("Once", throwing), Error);
    held_reply = -1;
  };
  EXPECT_EQ(watch(thrown), first);

  const View second = watch(cancelled_after(17));
  EXPECT_THAT(second, has_generated(32));
  EXPECT_EQ(watch(cancelled_after(29)), second);
}

TEST_F(PaddedReplies, EndAtTheBucketOfTheirStopWhileTheCallbackIsStillAtTheFirstToken) {
  const sdk::Model reference = sdk::Client::clear(sdk::ClearEngine::exact).open(tiny("llama3"));
  const sdk::Client client = trio.connect(kPatient, sdk::Protocol::replicated);
  client.share(tiny("llama3"), "exact");
  sdk::GenerateOptions options = {.max_tokens = 40, .temperature = 100, .seed = 1};
  std::vector<std::string> texts;
  options.on_token = [&](const sdk::Piece& piece) {
    texts.push_back(piece.text);
    return true;
  };
  reference.generate("Once", options);
  options.stop = {texts.at(19) + texts.at(20) + texts.at(21) + texts.at(22)};
  const sdk::Generation expected = reference.generate("Once", options);
  ASSERT_EQ(expected.finish_reason, sdk::FinishReason::stop);

  std::string log;
  options.on_token = [&](const sdk::Piece&) {
    wait_until([&] { return (log += trio.take_log(2)).find("generated") != std::string::npos; });
    return true;
  };
  EXPECT_EQ(client.open("exact").generate("Once", options).text, expected.text);
  EXPECT_THAT(log, HasSubstr("generated 32 tokens"));
}

TEST_F(PaddedReplies, WithPadToAFullContextSaysNothingOfThePrompt) {
  const auto filling = [](std::size_t room) {
    return [=](const sdk::Model& model) {
      std::string prompt = "z";
      while (model.tokenize(prompt).size() + room < 128) prompt += 'z';
      EXPECT_EQ(model.generate(prompt, {.max_tokens = 20, .pad_to = 127}).ids.size(), room);
    };
  };
  const View view = watch(filling(2));
  EXPECT_THAT(view, has_generated(20));
  EXPECT_EQ(watch(filling(18)), view);

  // A resumed request could outgrow the context, and failing there would show where it filled.
  EXPECT_THAT(watch(filling(2), 8), Contains(Pair("2 log", HasSubstr("generated 12 tokens"))));
}

TEST_F(PaddedReplies, AFaultInThePaddingIsResumedToTheSameEdge) {
  for (const int length : {2, 12}) EXPECT_THAT(watch(cancelled_after(length), 5), has_generated(11));
}

TEST_F(PaddedReplies, TheTextComesAtOnceAndTheNextRequestAfterTheEdge) {
  std::atomic<bool> has_text = false;
  std::atomic<int> replies = 0;
  std::vector<int> replies_at_start;
  trio.set_conduct(1, {.reply =
                           [&](std::string_view method, std::string&) {
                             if (method == kDecodeMethod && ++replies > 2)
                               wait_until([&] { return has_text.load(); });
                           },
                       .request =
                           [&](std::string_view method, const std::string&) {
                             if (method == kDecodeMethod) replies_at_start.push_back(replies);
                           }});
  {
    const sdk::Client client = trio.connect();
    cancelled_after(2)(client.open("talk"));
    has_text = true;
    client.open("talk").generate("Twice", {.max_tokens = 1});
  }
  EXPECT_THAT(replies_at_start, testing::ElementsAre(0, 17))
      << "16 tokens, and the word that they were the last";
}

}  // namespace
}  // namespace tercet::test
