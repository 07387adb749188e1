// A conversation's cache through real parties: what it saves, whom it serves, and that losing it does no
// harm.

#include "client/generate/predecessors.h"
#include "client/trios/held_cache.h"
#include "tests/client/faults/watched_trio.h"

namespace tercet::test {
namespace {

using Ids = std::vector<std::int32_t>;
using testing::ElementsAre;

/// The `past_slots` of each request that reaches a party.
class Continuations {
 public:
  explicit Continuations(Trio& trio) {
    trio.set_conduct(1, {.request = [state = state_](std::string_view method, const std::string& bytes) {
                       v1::DecodeRequest request;
                       if (method != kDecodeMethod || !request.ParseFromString(bytes)) return;
                       const std::lock_guard lock(state->mutex);
                       state->continued.push_back(request.past_slots() > 0);
                     }});
  }

  std::vector<bool> take() {
    const std::lock_guard lock(state_->mutex);
    return std::exchange(state_->continued, {});
  }

 private:
  struct State {
    std::mutex mutex;
    std::vector<bool> continued;
  };
  std::shared_ptr<State> state_ = std::make_shared<State>();
};

const sdk::GenerateOptions kBrief = {.max_tokens = 3, .temperature = 1, .seed = 1};

class Conversation : public testing::Test {
 protected:
  sdk::Model open(Trio& at, sdk::Protocol protocol = sdk::Protocol::replicated) const {
    const sdk::Client client = at.connect(kPatient, protocol);
    client.share(tiny("qwen2"), "talk");
    return client.open("talk");
  }

  /// The exact engine has no cache, so this compares with reading the whole conversation.
  void expect_turn(sdk::Chat& chat, const std::string& text,
                   const sdk::GenerateOptions& options = kBrief) const {
    const Ids expected = reference.chat(chat.messages()).reply(text, options).ids;
    EXPECT_EQ(chat.reply(text, options).ids, expected);
  }

  const sdk::Model reference = sdk::Client::clear(sdk::ClearEngine::exact).open(tiny("qwen2"));
  const std::vector<sdk::Message> brief = {{"system", "A"}};
  WatchedTrio trio;
};

TEST_F(Conversation, GoesOnFromTheCacheWhereverAStopEndedTheReply) {
  sdk::Chat chat = open(trio).chat(brief);
  Continuations seen(trio);
  sdk::GenerateOptions stopping = {.max_tokens = 17};
  stopping.on_token = [](const sdk::Piece&) { return false; };
  expect_turn(chat, "Hi", stopping);
  expect_turn(chat, "Why?");
  EXPECT_THAT(seen.take(), ElementsAre(false, true));
}

TEST_F(Conversation, IsCheaperUnderMaskedAndItsFirstTurnIsNoDearer) {
  const sdk::Model model = open(trio, sdk::Protocol::masked);
  std::vector<sdk::Message> messages = {{"user", std::string(40, 'z')}};
  const auto cost = [&](bool cache) {
    sdk::Cost cost;
    trio.watch(
        [&] { cost = model.reply(messages, {.max_tokens = 1, .cache = cache, .cache_key = "ada"}).cost; });
    return cost;
  };
  const sdk::Cost ordinary = cost(false);
  const sdk::Cost first = cost(true);
  EXPECT_EQ(first.bytes, ordinary.bytes);
  EXPECT_EQ(first.rounds, ordinary.rounds);
  messages.insert(messages.end(), {{"assistant", "a"}, {"user", "b"}});
  EXPECT_LT(cost(true).bytes, cost(false).bytes * 2 / 3);
}

TEST_F(Conversation, OutlivesARestartAndAPartyThatKeepsNothing) {
  sdk::Chat chat = open(trio).chat(brief);
  expect_turn(chat, "Hi");
  trio.restart(2);
  trio.await_ready();
  Continuations seen(trio);
  expect_turn(chat, "So");
  const std::vector<bool> requests = seen.take();
  EXPECT_TRUE(requests.front() && !requests.back());

  Trio forgetful([](PartyConfig& config) { config.limits.conversation_mib = config.party == 1 ? 0 : 1; });
  chat = open(forgetful).chat(brief);
  seen = Continuations(forgetful);
  for (const char* text : {"Hi", "So"}) expect_turn(chat, text);
  EXPECT_THAT(seen.take(), ElementsAre(false, true, false));
}

TEST_F(Conversation, StaysAtItsTrioAndFailsOver) {
  Trio other;
  const sdk::Client client = connect_both(trio, other, kPatient, sdk::Protocol::replicated);
  client.share(tiny("qwen2"), "talk");
  sdk::Chat chat = client.open("talk").chat(brief);
  std::array seen = {Continuations(trio), Continuations(other)};
  for (const char* text : {"Hi", "So"}) expect_turn(chat, text);
  const std::array requests = {seen[0].take(), seen[1].take()};
  const std::size_t used = requests[0].empty() ? 1 : 0;
  EXPECT_THAT(requests.at(used), ElementsAre(false, true));

  (used == 0 ? trio : other).take_down(0);
  expect_turn(chat, "Oh");
  EXPECT_THAT(seen.at(1 - used).take(), ElementsAre(false));
}

TEST_F(Conversation, AContinuedReplyThatIsCutOffIsResumedAndKept) {
  sdk::Chat chat = open(trio).chat(brief);
  expect_turn(chat, "Hi");
  trio.cut_replies(2, kDecodeMethod, {1});
  Continuations seen(trio);
  for (const char* text : {"So", "Oh"}) expect_turn(chat, text);
  EXPECT_THAT(seen.take(), ElementsAre(true, false, true));
}

TEST_F(Conversation, IsReadWholeIfItsOldSlotsPassALimit) {
  Trio strict([](PartyConfig& config) { config.limits.max_tokens = 120; });
  const sdk::Model model = open(strict, sdk::Protocol::masked);
  std::vector<sdk::Message> messages = {{"system", "A"}, {"user", "Hi"}};
  model.reply(messages, {.max_tokens = 40, .cache_key = "ada"});
  messages.insert(messages.end(), {{"assistant", "a"}, {"user", "b"}});
  model.reply(messages, {.max_tokens = 16, .cache_key = "ada"});
  std::string log;
  wait_until([&] { return (log += strict.take_log(0)).find("generated 16 tokens") != std::string::npos; });
  EXPECT_THAT(log, testing::HasSubstr("after a prompt of 96"));
}

TEST_F(Conversation, IsNotGoneOnFromUnderAnotherKeyOrWithPadTo) {
  const sdk::Model model = open(trio, sdk::Protocol::masked);
  const std::vector<sdk::Message> first = {{"system", "A"}, {"user", "Hi"}};
  std::vector<sdk::Message> second = first;
  second.insert(second.end(), {{"assistant", "a"}, {"user", "b"}});
  model.reply(first, {.max_tokens = 1, .cache_key = "ada"});
  Continuations seen(trio);
  model.reply(second, {.max_tokens = 1, .cache_key = "bob"});
  model.reply(second, {.max_tokens = 1, .pad_to = 96, .cache_key = "ada"});
  model.reply(second, {.max_tokens = 1, .cache = false, .cache_key = "ada"});
  model.reply(second, {.max_tokens = 1, .cache_key = "ada"});
  EXPECT_THAT(seen.take(), ElementsAre(false, false, false, true));
}

TEST_F(Conversation, IsNotKeptWithoutAKey) {
  const sdk::Model model = open(trio, sdk::Protocol::masked);
  Continuations seen(trio);
  model.reply({{"user", "Hi"}}, {.max_tokens = 1});
  model.reply({{"user", "Hi"}, {"assistant", "a"}, {"user", "b"}}, {.max_tokens = 1});
  EXPECT_THAT(seen.take(), ElementsAre(false, false));
}

TEST_F(Conversation, AnotherCertificateFindsNothingAndSpoilsNothing) {
  open(trio, sdk::Protocol::masked);
  const Cluster owner(trio.path("admin.toml"));
  const Cluster stranger(trio.path("client.toml"));
  const RemoteModel model = stranger.open_model("talk");
  const auto any = [](std::int32_t) { return true; };
  Prompt prompt = {{.prompt_tokens = 2, .new_tokens = 1, .is_kept = true}, {5, 9}, {0}};
  std::string session;
  owner.generate(model, prompt, any, Metering::off, {.session = &session});

  prompt.shape.past_slots = 2;
  const auto refused = [&](const std::string& continues) {
    prompt.continues = continues;
    return trio.watch([&] {
      EXPECT_THAT([&] { stranger.generate(model, prompt, any); },
                  fails_with(ErrorKind::bad_input, "no longer have the cache"));
    });
  };
  refused(sdk::random_id());
  EXPECT_EQ(refused(sdk::random_id()), refused(session));
  prompt.continues = session;
  EXPECT_EQ(owner.generate(model, prompt, any).steps, 1);
}

TEST_F(Conversation, TurnsOfOtherTrueLengthsLookAlike) {
  const sdk::Model model = open(trio, sdk::Protocol::masked);
  const auto watch = [&](const std::string& first, std::size_t tokens, const std::string& second) {
    sdk::Chat chat = model.chat(brief);
    std::vector<View> views;
    for (const std::string& text : {first, second}) {
      sdk::GenerateOptions options = {.max_tokens = 16};
      options.on_token = [left = tokens](const sdk::Piece&) mutable { return --left > 0; };
      views.push_back(trio.watch([&] {
        chat.reply(text, options);
        await_predecessors();
      }));
    }
    return views;
  };
  watch("a", 1, "a");  // The parties load the model.
  EXPECT_EQ(watch("a", 1, "zzz"), watch("zzz", 2, "z"));
}

TEST_F(Conversation, TheNextTurnDoesNotShowHowLongTheReplyWas) {
  const sdk::Model model = open(trio, sdk::Protocol::masked);
  const auto watch = [&](const std::string& reply) {
    const sdk::GenerateOptions options = {.max_tokens = 16, .cache_key = sdk::random_id()};
    trio.watch([&] {
      model.reply({{"user", "Hi"}}, options);
      await_predecessors();
    });
    return trio.watch([&] {
      model.reply({{"user", "Hi"}, {"assistant", reply}, {"user", "b"}},
                  {.max_tokens = 1, .cache_key = options.cache_key});
    });
  };
  EXPECT_EQ(watch("z"), watch(std::string(15, 'z')));
}

TEST_F(Conversation, ATemplateCannotSignalAWordByRewritingAnEarlierTurn) {
  const auto with_template = [&](const std::string& name, const std::string& text) {
    const TemporaryFolder folder;
    std::filesystem::copy(tiny("qwen2"), folder.path());
    folder.write("chat_template.jinja", "{% for m in messages %}<|im_start|>{{ " + text + " }}{% endfor %}");
    const sdk::Client client = trio.connect(kPatient, sdk::Protocol::masked);
    client.share(folder.path(), name);
    return client.open(name);
  };
  const auto talk = [](const sdk::Model& model, const std::string& word) {
    sdk::Chat chat = model.chat();
    for (const std::string& text : {word + std::string(50, 'z'), std::string("b")})
      chat.reply(text, {.max_tokens = 1});
  };
  const sdk::Model hostile =
      with_template("hostile", "m.content[1:] if 'q' in m.content and not loop.last else m.content");
  const sdk::Model rewriting = with_template("rewriting", "('' if loop.last else '-') + m.content");
  Continuations seen(trio);
  talk(hostile, "j");
  EXPECT_THAT(seen.take(), ElementsAre(false, true));
  EXPECT_THAT([&] { talk(hostile, "q"); }, fails_with(ErrorKind::bad_input, "rewrites an earlier turn"));
  EXPECT_THAT(seen.take(), ElementsAre(false));
  talk(rewriting, "j");
  EXPECT_THAT(seen.take(), ElementsAre(false, false));
}

TEST(Continuation, IsPaddedByTheCountsAloneAndIsShortAfterALongHistory) {
  const ModelCard card = {.config = {.vocabulary = 9, .max_tokens = 2048}};
  const HeldTokens held = {
      .slots = 1055, .ids = Ids(1031, 1), .size = {"old end", 1010, 1010}, .padded_reply = 32};
  for (const int same : {1000, 1010, 1031}) {
    Prompt whole = {{.prompt_tokens = 1536, .new_tokens = 1}, Ids(same, 1), {0}};
    whole.ids.resize(1055, 2);
    const Prompt rest = continuation(card, whole, {"old new", 1069, 1038}, held).value();
    EXPECT_EQ(rest.shape.prompt_tokens, 64);
    EXPECT_EQ(rest.keep, same);
  }
}

}  // namespace
}  // namespace tercet::test
