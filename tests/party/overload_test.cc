#include <list>

#include "tests/party/watched_cluster.h"
#include "tests/support/eventually.h"

namespace tercet::test {
namespace {

class Overload : public WatchedCluster {
 protected:
  static constexpr int kCapacity = 3;

  Overload()
      : WatchedCluster([](PartyConfig& config) {
          config.limits.max_running = 1;
          config.limits.max_requests = kCapacity;
          if (config.party == 2) config.limits.max_tokens = 64;
          if (config.party == 1) config.limits.max_batch = 4;
        }) {}
};

TEST_F(Overload, AtTenTimesCapacityTheExcessIsRefusedAndTheRestCompletes) {
  std::optional<Hold> hold(std::in_place, parties, 10 * kCapacity);
  std::list<RawRun> runs;
  for (int run = 0; run < 10 * kCapacity; ++run) runs.push_back(request());
  // The three get them in different orders.
  for (RawRun& run : runs) run.send({1});
  for (auto run = runs.rbegin(); run != runs.rend(); ++run) run->send({2});
  for (RawRun& run : runs) run.send({0});

  await_metric(0, "tercet_refusals_total{reason=\"max_requests\"}", 9 * kCapacity);
  await_metric(0, "tercet_requests_queued", kCapacity - 1);
  EXPECT_EQ(metric(monitors[0], "tercet_requests_running"), 1);
  for (const int party : {1, 2})
    await_metric(party, "tercet_requests_total{method=\"Run\",outcome=\"unavailable\"}", 9 * kCapacity);
  hold.reset();
  int completed = 0;
  for (const RawRun& run : runs) {
    try {
      run.await_all();
      ++completed;
    } catch (const Error& error) {
      EXPECT_EQ(error.kind(), ErrorKind::unavailable);
      EXPECT_THAT(error.what(),
                  testing::HasSubstr("party 0: it is busy with 3 requests, which is its max_requests"));
    }
  }
  EXPECT_EQ(completed, kCapacity);
}

TEST_F(Overload, ClientsThatAreSilentOrLeaveAPartyOutOrNeverReadHoldNoPlace) {
  std::list<std::unique_ptr<rpc::Call>> silent;
  std::list<RawRun> runs;
  for (int round = 0; round < kCapacity; ++round) {
    for (const rpc::Connection& connection : connections) silent.push_back(connection.call(kRunMethod.name));
    runs.emplace_back(request()).send({0});
    runs.emplace_back(request()).send({0, 1});
    runs.emplace_back(request()).send({1, 2});
    runs.emplace_back(request()).send();
    for (int party = 0; party < kParties; ++party)
      await_metric(party, "tercet_requests_total{method=\"Run\",outcome=\"ok\"}", round + 1);
  }
  for (const rpc::Address& monitor : monitors) EXPECT_EQ(metric(monitor, "tercet_requests_running"), 0);
  expect_right_answer(client);
}

TEST_F(Overload, AVanishedClientFreesItsPlaceInTheQueue) {
  std::optional<Hold> hold(std::in_place, parties);
  RawRun first = request();
  first.send();
  wait_until([&] { return hold->held() == 1; });
  std::optional<RawRun> second = request();
  second->send();
  await_metric(0, "tercet_requests_queued", 1);
  second.reset();
  await_metric(0, "tercet_requests_queued", 0);
  hold.reset();
  first.await_all();
}

TEST_F(Overload, ARefusalAtOnePartyEndsTheRequestAtTheOthers) {
  const auto expect_refusal = [&](int records, int tokens, const char* text) {
    RawRun run = request();
    const std::array<BatchShare, kParties> shares = share_batch(random_batch(records, tokens, 0));
    for (int party = 0; party < kParties; ++party) {
      run.requests.at(party).clear_input();
      write_input(shares.at(party), run.requests.at(party));
    }
    run.send();
    for (int party = 0; party < kParties; ++party)
      EXPECT_THAT([&] { run.await(party); }, fails_with(ErrorKind::refused, text));
  };
  expect_refusal(5, 2, "party 1: the request has 5 records, and its max_batch is 4");
  expect_refusal(4, 17, "party 2: the request has 68 tokens, with padding, and its max_tokens is 64");
  EXPECT_NO_THROW(static_cast<void>(client.run(model, Task::classify, random_batch(4, 16, 0))));

  admin.share_model("decoder", *tiny_decoder());
  const auto generate = [&] {
    client.generate(client.open_model("decoder"), random_prompt(8, 57), [](std::int32_t) { return true; });
  };
  EXPECT_THAT(generate, fails_with(ErrorKind::refused, "65 tokens"));

  RawRun listing = request();
  for (int component = 0; component < 100; ++component) listing.requests[1].add_input();
  listing.send();
  EXPECT_THAT([&] { listing.await(0); }, fails_with(ErrorKind::bad_input, "party 1: the request lists more"));
}

TEST_F(Overload, ABatchThatTheLeaderMisnamesIsGivenUp) {
  if (!full_run()) GTEST_SKIP() << "it waits for five seconds";
  admin.share_model("decoder", *tiny_decoder());
  constexpr std::size_t kPlaceBytes = 40;
  parties.set_conduct(0, {.message = [](int session, int, std::size_t, std::vector<std::byte>& message) {
                        if (session == 0 && message.size() == kPlaceBytes) message[0] ^= std::byte{1};
                      }});
  const auto generate = [&] {
    client.generate(client.open_model("decoder"), random_prompt(2, 2), [](std::int32_t) { return true; });
  };
  EXPECT_THAT(generate, fails_with(ErrorKind::unavailable, "in time"));
  parties.set_conduct(0, {});
  EXPECT_NO_THROW(generate());
}

}  // namespace
}  // namespace tercet::test
