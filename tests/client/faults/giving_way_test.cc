// What a client does when its request gives way to another's, or shares a batch with it.

#include <future>

#include "api/wire.h"
#include "party/schedule/messages.h"
#include "tests/client/faults/trio.h"
#include "tests/support/eventually.h"

namespace tercet::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class GivingWay : public testing::Test {
 protected:
  GivingWay() {
    trio.connect().share(tiny("qwen2"), "talk",
                         {.tasks = {"generate", "score"}, .protocols = {sdk::Protocol::replicated}});
  }

  sdk::Model open(const sdk::FaultOptions& faults, const char* file = "admin.toml") {
    sdk::ClientOptions settings = {.protocol = sdk::Protocol::replicated, .faults = faults};
    settings.on_notice = [this](const std::string& text) { notices.push_back(text); };
    return sdk::Client::connect(trio.path(file), settings).open("talk");
  }

  /// Party 0 drops each attempt after as many results as `results` says for its number, or is busy if that is
  /// negative. Counts the attempts.
  Count drop_attempts(const std::function<int(int)>& results) {
    Count attempts = std::make_shared<std::atomic<int>>();
    const Count left = std::make_shared<std::atomic<int>>();
    const auto drop = [=](v1::DecodeReply& reply) {
      if ((*left)-- <= 0) reply.set_ended_at(kGaveWay);
    };
    const auto call = [=](std::string_view method, const std::function<void()>& serve) {
      if (method == kDecodeMethod && (*left = results((*attempts)++)) < 0) throw Trio::busy();
      serve();
    };
    trio.set_conduct(0, {.reply = changing<v1::DecodeReply>(kDecodeMethod, drop), .call = call});
    return attempts;
  }

  Trio trio;
  std::vector<std::string> notices;
  const sdk::GenerateOptions options = {.max_tokens = 6};
  const std::vector<std::int32_t> expected =
      sdk::Client::clear(sdk::ClearEngine::exact).open(tiny("qwen2")).generate("Once", options).ids;
};

TEST_F(GivingWay, TakesNoPatienceWhileTheReplyGetsOn) {
  const Count attempts = drop_attempts([](int) { return 1; });
  EXPECT_EQ(open(kImpatient).generate("Once", options).ids, expected);
  EXPECT_EQ(*attempts, options.max_tokens);
  EXPECT_THAT(notices, testing::IsEmpty());
}

TEST_F(GivingWay, EndsAfterThreeTriesWithNothingNewAndNoPatience) {
  const sdk::Model model = open(kImpatient);
  const auto gave_way = fails_with(ErrorKind::unavailable, "room to another client");
  Count attempts = drop_attempts([](int attempt) { return attempt < 9 ? 0 : 99; });
  EXPECT_THAT([&] { model.generate("Once", options); }, gave_way);
  EXPECT_EQ(*attempts, 3);
  attempts = drop_attempts([](int attempt) { return attempt < 9 ? 0 : 99; });
  EXPECT_THAT([&] { static_cast<void>(model.logits("Once upon")); }, gave_way);
  EXPECT_EQ(*attempts, 3);
}

TEST_F(GivingWay, WaitsForABusyTrioBeyondItsPatienceAndSaysSo) {
  const Count attempts = drop_attempts([](int attempt) { return std::array{2, -1, -1, 0, 99}.at(attempt); });
  EXPECT_EQ(open({.patience = 0.001}).generate("Once", options).ids, expected);
  EXPECT_EQ(*attempts, 5);
  EXPECT_THAT(notices, ElementsAre(HasSubstr("it is busy")));
}

TEST_F(GivingWay, ACostThatIsWithheldInPartIsReportedAsUnknown) {
  const sdk::Model model = open(kPatient, "client.toml");
  const auto cost_of_two = [&](int withheld) {
    const auto withhold = [withheld, replies = std::make_shared<std::atomic<int>>()](v1::DecodeReply& reply) {
      if ((*replies)++ == withheld) write_traffic({}, reply);
    };
    trio.set_conduct(1, {.reply = changing<v1::DecodeReply>(kDecodeMethod, withhold)});
    return model.perplexity("Once upon a time there was a film", {.context = 2, .windows = 2}).cost;
  };
  EXPECT_GT(cost_of_two(-1).bytes, 0);
  EXPECT_THAT(notices, testing::IsEmpty());
  for (const int withheld : {0, 1})
    EXPECT_THAT(cost_of_two(withheld), testing::FieldsAre(testing::Gt(0), 0, 0, 0, 2, 0));
  EXPECT_THAT(notices, ElementsAre(HasSubstr("not known")));
}

TEST_F(GivingWay, AReplyBesideAnotherClientsHasNoTrafficInItsCost) {
  // The neighbour's first result is held back, so it stays in the batch, paused at its first edge.
  std::atomic<int> replies = 0;
  std::atomic<bool> is_done = false;
  const auto hold = [&](v1::DecodeReply&) {
    if (replies++ == 0) wait_until([&] { return is_done.load(); });
  };
  trio.set_conduct(0, {.reply = changing<v1::DecodeReply>(kDecodeMethod, hold)});
  const sdk::Model admins = open(kPatient);
  auto neighbour =
      std::async(std::launch::async, [&] { return admins.generate("Once", {.max_tokens = 17}); });
  wait_until([&] { return replies > 0; });
  const sdk::Generation reply = open(kPatient, "client.toml").generate("Once", options);
  is_done = true;
  EXPECT_GT(neighbour.get().cost.bytes, 0);
  EXPECT_EQ(reply.ids, expected);
  EXPECT_THAT(reply.cost, testing::FieldsAre(testing::Gt(0), 0, 0, 0, 1, testing::Gt(0)));
  EXPECT_THAT(notices, ElementsAre(HasSubstr("not known")));
}

}  // namespace
}  // namespace tercet::test
