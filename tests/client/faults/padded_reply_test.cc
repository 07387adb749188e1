// Where a reply's text ends must not show in anything that a party sees.

#include <map>
#include <ranges>
#include <regex>

#include "api/wire.h"
#include "tests/client/faults/trio.h"
#include "tests/support/eventually.h"

namespace tercet::test {
namespace {

using testing::Contains;
using testing::HasSubstr;
using testing::Pair;

/// By party and channel: the size of each message in order, or the log without its times.
using View = std::map<std::string, std::string>;
using Use = std::function<void(const sdk::Model&)>;

class PaddedReplies : public testing::Test {
 protected:
  PaddedReplies() { trio.connect().share(tiny("llama3"), "talk"); }

  /// With `cut`, party 1 breaks the call in place of that reply.
  View watch(const Use& use, int cut = -1) {
    for (int party = 0; party < kParties; ++party) {
      trio.take_log(party);
      trio.set_conduct(party, watcher(party, party == 1 ? cut : -1));
    }
    use(trio.connect().open("talk"));
    wait_until([&] { return has_batch_ended_.load(); });
    has_batch_ended_ = false;
    const std::lock_guard lock(mutex_);
    for (int party = 0; party < kParties; ++party)
      view_[concat(party, " log")] = std::regex_replace(trio.take_log(party), std::regex("[0-9.]+ m?s"), "");
    return std::exchange(view_, {});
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

  Trio trio;
  std::atomic<int> held_reply = -1;

 private:
  void note(const std::string& channel, std::size_t size) {
    const std::lock_guard lock(mutex_);
    view_[channel] += concat(size, ' ');
  }

  /// The last that is sent in a batch: the head of a plan that ends it, and three empty lists.
  void notice_end(const std::vector<std::byte>& message) {
    const std::vector<std::uint64_t> words = to_words(message);
    const bool is_head = words.size() == 5 && std::ranges::equal(words | std::views::take(4),
                                                                 std::array<std::uint64_t, 4>{0, 0, 0, 1});
    if (is_head) lists_left_ = 3;
    if (!is_head && lists_left_ > 0 && --lists_left_ == 0) has_batch_ended_ = true;
  }

  Conduct watcher(int party, int cut) {
    return {.message =
                [=, this](int session, int to, std::size_t, std::vector<std::byte>& message) {
                  note(concat(party, " to ", to, " in session ", session), message.size());
                  if (party == 0 && to == 2) notice_end(message);
                },
            .reply =
                [=, this, count = std::make_shared<int>()](std::string_view method, std::string& reply) {
                  if (method != kDecodeMethod) return;
                  wait_until([&] { return *count != held_reply; });
                  if ((*count)++ == cut) throw Trio::broken();
                  note(concat(party, " to the client"), reply.size());
                },
            .request =
                [=, this](std::string_view method, const std::string& request) {
                  if (method == kDecodeMethod) note(concat(party, " from the client"), request.size());
                }};
  }

  std::mutex mutex_;
  View view_;
  std::atomic<int> lists_left_ = 0;
  std::atomic<bool> has_batch_ended_ = false;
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
