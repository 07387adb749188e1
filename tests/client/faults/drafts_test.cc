// Drafts through real parties: the same reply in fewer steps, and nothing shown of what was accepted.

#include <future>

#include "client/generate/draft_sources.h"
#include "client/generate/predecessors.h"
#include "client/model_state.h"
#include "tests/client/faults/watched_trio.h"

namespace tercet::test {
namespace {

using Ids = std::vector<std::int32_t>;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Pair;

class Drafts : public testing::Test {
 protected:
  sdk::Model open(sdk::Protocol protocol = sdk::Protocol::replicated,
                  const std::string& name = "llama3") const {
    const sdk::Client client = trio.connect(kPatient, protocol);
    client.share(tiny(name), name);
    return client.open(name);
  }

  static Ids expected(const sdk::GenerateOptions& options, const std::string& name = "llama3") {
    return sdk::Client::clear(sdk::ClearEngine::exact).open(tiny(name)).generate("Once", options).ids;
  }

  /// Knows the reply, and gets the first `right` tokens of each draft right. It has all the time that it
  /// needs.
  struct Oracle final : DraftSource, Drafter {
    Oracle(Ids text, std::size_t right) : text(std::move(text)), right(right) {}

    [[nodiscard]] std::unique_ptr<Drafter> start() const override {
      return std::make_unique<Oracle>(text, right);
    }
    [[nodiscard]] std::chrono::microseconds allowance(int, int) const override {
      return std::chrono::milliseconds(30);
    }
    void propose(std::span<const std::int32_t> so_far, std::span<const std::uint32_t> draws,
                 const TokenSink& sink) override {
      for (std::size_t i = 0; i < draws.size() && so_far.size() + i < text.size(); ++i)
        sink(text[so_far.size() + i] ^ (i < right ? 0 : 1));
    }

    Ids text;
    std::size_t right;
  };

  /// Wants `tokens` of the reply, with drafts of three, and waits for its padding.
  static Ids run(const sdk::Model& model, const Prompt& prompt, ReplyPlan plan, std::size_t tokens) {
    Ids ids;
    plan.draft_tokens = 3;
    const auto goes_on = [left = tokens](std::int32_t) mutable { return --left > 0; };
    const auto sink = [&](std::int32_t id) {
      ids.push_back(id);
      return ids.size() < tokens;
    };
    sdk::Internals::of(model).runner().generate(prompt, plan, {goes_on, sink});
    EXPECT_FALSE(await_predecessors().failure);
    return ids;
  }

  static Prompt sampled(const Ids& ids, int new_tokens) {
    return {{.prompt_tokens = 4, .new_tokens = new_tokens, .sampling = {.temperature = 2}},
            ids,
            make_draws(1, new_tokens)};
  }

  /// The prompt and its reply, by the exact engine.
  static Ids whole_text(Prompt prompt) {
    static const sdk::Model clear = sdk::Client::clear(sdk::ClearEngine::exact).open(tiny("llama3"));
    Runner& runner = sdk::Internals::of(clear).runner();
    runner.prepare();
    prompt.shape.is_kept = true;
    Ids text = prompt.ids;
    runner.generate(prompt, {}, {.sink = [&](std::int32_t id) {
                      text.push_back(id);
                      return true;
                    }});
    return text;
  }

  WatchedTrio trio;
};

TEST_F(Drafts, LeaveASampledReplyAsItIsHoweverManyAreAccepted) {
  const sdk::Model model = open();
  const Prompt prompt = sampled({5, 9}, 9);
  const Ids text = whole_text(prompt);
  for (const std::size_t right : {0, 1, 3})
    EXPECT_EQ(run(model, prompt, {.drafts = std::make_shared<Oracle>(text, right)}, 9),
              Ids(text.begin() + 2, text.end()));
}

TEST_F(Drafts, FromAModelOrALookupGiveTheReplyUnderEachExactProtocol) {
  for (const auto& [protocol, name, draft] :
       {std::tuple{sdk::Protocol::aby3, "llama3", tiny("llama3")}, {sdk::Protocol::bgw, "gpt2", "lookup"}}) {
    const sdk::GenerateOptions options = {.max_tokens = 4, .draft = draft, .draft_tokens = 2};
    EXPECT_EQ(open(protocol, name).generate("Once", options).ids, expected(options, name));
  }
}

TEST_F(Drafts, ShowOnlyTheBucketOfTheirSteps) {
  const sdk::Model model = open();
  const auto watch = [&](const Ids& ids, std::size_t right, std::size_t tokens,
                         ReplyPadding padding = ReplyPadding::bucket) {
    const Prompt prompt = sampled(ids, 6);
    const ReplyPlan plan = {.padding = padding,
                            .drafts = std::make_shared<Oracle>(whole_text(prompt), right)};
    return trio.watch([&] { run(model, prompt, plan, tokens); });
  };
  watch({5}, 0, 1);  // The parties load the model.
  const View view = watch({5}, 0, 1);
  EXPECT_THAT(view, Contains(Pair("2 log", HasSubstr("generated 13 tokens")))) << "four steps";
  EXPECT_EQ(watch({5, 9, 7}, 0, 4), view);
  EXPECT_EQ(watch({8, 2}, 3, 2), view);

  const View whole = watch({5}, 3, 1, ReplyPadding::whole);
  EXPECT_THAT(whole, Contains(Pair("2 log", HasSubstr("generated 21 tokens")))) << "six steps";
  EXPECT_EQ(watch({5, 9}, 0, 6, ReplyPadding::whole), whole);
}

TEST_F(Drafts, AreResumedInAShapeThatDoesNotShowWhatWasAccepted) {
  const sdk::Model model = open();
  const Prompt prompt = sampled({5, 9}, 12);
  const Ids text = whole_text(prompt);
  for (const std::size_t right : {0, 3}) {
    trio.cut_replies(1, kDecodeMethod, {2});
    const ReplyPlan plan = {.padding = ReplyPadding::whole, .drafts = std::make_shared<Oracle>(text, right)};
    EXPECT_EQ(run(model, prompt, plan, 12), Ids(text.begin() + 2, text.end()));
    std::string log;
    wait_until([&] { return (log += trio.take_log(2)).find("generated 37 tokens") != std::string::npos; });
    EXPECT_THAT(log, HasSubstr("after a prompt of 12"));
  }
}

TEST_F(Drafts, GoOnInAnotherRequestWhenTheSlotsRunOut) {
  const sdk::Model model = open(sdk::Protocol::masked);
  const sdk::GenerateOptions options = {.max_tokens = 30, .pad_to = 16, .draft = "lookup", .draft_tokens = 8};
  EXPECT_FALSE(model.generate("Once", options).ids.empty());
  EXPECT_FALSE(await_predecessors().failure);
  const std::string log = trio.take_log(0);
  EXPECT_THAT(log, HasSubstr("generated 235 tokens")) << "27 steps fill twice the context of 128";
  wait_until([&, all = log]() mutable {
    return (all += trio.take_log(0)).find("generated 19 tokens") != std::string::npos;
  });
}

TEST_F(Drafts, ServeAConversationWithItsCache) {
  const sdk::GenerateOptions options = {.max_tokens = 4, .draft = tiny("qwen2"), .draft_tokens = 2};
  sdk::Chat chat = open(sdk::Protocol::replicated, "qwen2").chat({{"system", "A"}});
  sdk::Chat reference = sdk::Client::clear(sdk::ClearEngine::exact).open(tiny("qwen2")).chat(chat.messages());
  for (const char* text : {"Hi", "So"})
    EXPECT_EQ(chat.reply(text, options).ids, reference.reply(text, options).ids);
  await_predecessors();
  EXPECT_THAT(trio.take_log(0), testing::Not(HasSubstr("generated 0 tokens"))) << "the cache was not lost";
}

TEST_F(Drafts, ALeaderThatChangesAStepIsCaughtUnderAby3) {
  const sdk::Model model = open(sdk::Protocol::aby3);
  const sdk::GenerateOptions options = {
      .max_tokens = 2, .temperature = 100, .seed = 1, .draft = "lookup", .draft_tokens = 3};
  static constexpr std::size_t kStepBytes = 9 * sizeof(std::uint64_t);
  trio.set_conduct(0, {.message = [](int, int to, std::size_t, std::vector<std::byte>& message) {
                     if (to == 1 && message.size() == kStepBytes) message[0] ^= std::byte{1};
                   }});
  EXPECT_THAT([&] { model.generate("Once", options); }, fails_with(ErrorKind::cheating, ""));

  // As it would seem to the client if the leader had given all three the same other words.
  trio.mend();
  trio.set_conduct(1, {.reply = changing<v1::DecodeReply>(kDecodeMethod, [](auto& reply) {
                         if (reply.words_size() > 0) reply.set_words(0, reply.words(0) + 1);
                       })});
  EXPECT_THAT([&] { model.generate("Once", options); }, fails_with(ErrorKind::cheating, "other tokens"));
}

TEST_F(Drafts, RefuseWhatCannotWork) {
  const sdk::Model model = open(sdk::Protocol::masked);
  const auto expect_refused = [&](const sdk::GenerateOptions& options, const std::string& cause) {
    EXPECT_THAT([&] { model.generate("Once", options); }, fails_with(ErrorKind::bad_input, cause));
  };
  expect_refused({.draft = tiny("bert-classifier")}, "does not generate text");
  const TemporaryFolder other;
  std::filesystem::copy(tiny("gpt2"), other.path());
  std::filesystem::copy(tiny("roberta-classifier") + "/tokenizer.json", other.path(),
                        std::filesystem::copy_options::overwrite_existing);
  expect_refused({.draft = other.path()}, "another tokenizer");
  expect_refused({.draft = "lookup", .draft_tokens = 9}, "from 1 to 8");
  expect_refused({.draft_tokens = 2}, "needs option `draft`");
  expect_refused({.temperature = 1, .top_k = 129, .draft = "lookup"}, "at most 128");
}

TEST(DraftedRequest, HasAtMost256Steps) {
  const ModelCard card = {
      .config = {.vocabulary = 9, .max_tokens = 999}, .decoder = DecoderConfig(), .tasks = {Task::generate}};
  check_sequence(card, {.prompt_tokens = 1, .new_tokens = 257});
  check_sequence(card, {.prompt_tokens = 1, .new_tokens = 256, .draft = 1});
  const SequenceShape longer = {.prompt_tokens = 1, .new_tokens = 257, .draft = 1};
  EXPECT_THAT([&] { check_sequence(card, longer); }, fails_with(ErrorKind::bad_input, "at most 256 steps"));
}

TEST(DraftSchedule, AnswersWithWhatThereIsAndNeverWaitsForTheDrafter) {
  struct Stuck final : Drafter {
    void propose(std::span<const std::int32_t>, std::span<const std::uint32_t>,
                 const TokenSink& sink) override {
      sink(7);
      *has_begun = true;
      released.wait();
      sink(8);
    }
    std::shared_future<void> released;
    std::atomic<bool>* has_begun = nullptr;
  };
  std::atomic<bool> has_begun = false;
  std::promise<void> release;
  auto drafter = std::make_unique<Stuck>();
  drafter->released = release.get_future().share();
  drafter->has_begun = &has_begun;
  DraftSchedule schedule(std::move(drafter), {});
  const auto draft = [&] {
    const auto due = DraftSchedule::Clock::now() + std::chrono::milliseconds(20);
    const Ids ids = schedule.draft({1}, {0, 0}, due);
    EXPECT_GE(DraftSchedule::Clock::now(), due);
    return ids;
  };
  while (!has_begun) EXPECT_THAT(draft(), testing::AnyOf(ElementsAre(), ElementsAre(7)));
  EXPECT_THAT(draft(), ElementsAre());
  release.set_value();
}

TEST(DraftSources, ALookupProposesWhatFollowedTheLongestMatch) {
  const auto propose = [](const Ids& text) {
    Ids draft;
    lookup_drafts()->start()->propose(text, std::array<std::uint32_t, 3>{}, [&](std::int32_t id) {
      draft.push_back(id);
      return true;
    });
    return draft;
  };
  EXPECT_THAT(propose({1, 2, 3, 4, 5, 9, 2, 8, 1, 2}), ElementsAre(3, 4, 5));
  EXPECT_THAT(propose({1, 2, 1, 2}), ElementsAre(1, 2, 1));
  EXPECT_THAT(propose({6}), ElementsAre(6, 6, 6));
}

TEST(DraftSources, AModelProposesItsOwnReplyAfterAnyRejection) {
  const sdk::Model clear = sdk::Client::clear().open(tiny("llama3"));
  const Pipeline& pipeline = sdk::Internals::of(clear);
  const Ids prompt = clear.tokenize("Once");
  Ids text = clear.generate("Once", {.max_tokens = 9}).ids;
  ASSERT_EQ(text.size(), 9);
  text.insert(text.begin(), prompt.begin(), prompt.end());
  const auto source =
      pipeline.draft_sources().open(tiny("llama3"), pipeline.tokenizer(), pipeline.reporter());
  const std::unique_ptr<Drafter> drafter = source->start();
  drafter->begin({{.prompt_tokens = 16}, prompt}, {});
  for (const std::size_t given : {1, 2, 6}) {
    std::size_t next = prompt.size() + given;
    drafter->propose(std::span(text).first(next), std::array<std::uint32_t, 3>{}, [&](std::int32_t id) {
      EXPECT_EQ(id, text.at(next++));
      return true;
    });
    EXPECT_EQ(next, prompt.size() + given + 3);
  }
}

}  // namespace
}  // namespace tercet::test
