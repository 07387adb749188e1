#include <csignal>
#include <future>
#include <thread>

#include "tests/party/raw_requests.h"
#include "tests/support/errors.h"

namespace tercet::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class Failure : public testing::Test {
 protected:
  Failure() {
    parties.share();
    model = client.open_model("tiny");
  }

  [[nodiscard]] RawRun request() const { return {parties.path("client.toml"), model}; }

  [[nodiscard]] auto names(int party) const {
    return fails_with(ErrorKind::unavailable, parties.name(party));
  }

  TestCluster parties;
  const Cluster client{parties.path("client.toml")};
  RemoteModel model;
};

TEST_F(Failure, AKilledPartyIsNamedAndCanComeBack) {
  for (int party = 0; party < kParties; ++party) {
    RawRun waiting = request();
    waiting.send({party, next_party(party)});
    parties.signal(party, SIGKILL);
    EXPECT_THAT([&] { waiting.await(next_party(party)); }, names(party));
    EXPECT_THAT([&] { expect_right_answer(client); }, names(party));
    if (party == 2) {
      for (const PartyStatus& status : client.status()) {
        EXPECT_FALSE(status.ready);
        EXPECT_THAT(status.problem, HasSubstr(parties.name(party)));
      }
    }
    parties.start(party);
    parties.await_ready();
    expect_right_answer(client);
  }
}

TEST_F(Failure, AFrozenPartyIsNamedAndCanComeBack) {
  RawRun waiting = request();
  waiting.send({0, 1});
  parties.signal(1, SIGSTOP);
  EXPECT_THAT([&] { expect_right_answer(Cluster(parties.path("client.toml"))); }, names(1));
  EXPECT_THAT([&] { waiting.await(0); }, names(1));
  parties.signal(1, SIGCONT);
  parties.await_ready();
  expect_right_answer(client);
}

TEST_F(Failure, APartyThatDiesWhileBeingDialledHasNotRefused) {
  parties.signal(2, SIGSTOP);
  const Cluster newcomer(parties.path("client.toml"));
  auto listing = std::async(std::launch::async, [&] { return newcomer.list_models(); }).share();
  EXPECT_EQ(listing.wait_for(500ms), std::future_status::timeout);
  parties.signal(2, SIGKILL);
  EXPECT_THAT([&] { listing.get(); }, names(2));
}

TEST_F(Failure, ALongSilenceIsNotDeath) {
  RawRun slow = request();
  slow.send({0, 1});
  std::array<std::future<void>, 2> ends;
  for (const int party : {0, 1})
    ends.at(party) = std::async(std::launch::async, [&, party] { slow.await(party); });
  EXPECT_EQ(ends[0].wait_for(8s), std::future_status::timeout);  // Longer than it takes to find a party dead.
  slow.send({2}).await(2);
  for (std::future<void>& end : ends) end.get();
}

TEST_F(Failure, BadRequestsAreRefusedByName) {
  const auto sending = [&](const std::function<void(v1::RunRequest&)>& edit) {
    return [this, edit] {
      RawRun run = request();
      edit(run.requests[0]);
      run.send().await(0);
    };
  };
  const auto bad = [](const char* text) { return fails_with(ErrorKind::bad_input, text); };
  EXPECT_THAT(sending([](auto& request) { request.set_protocol("other"); }),
              fails_with(ErrorKind::refused, "masked"));
  EXPECT_THAT(sending([](auto& request) { request.set_task("sing"); }), bad("sing"));
  EXPECT_THAT(sending([](auto& request) { request.set_model("../tiny"); }), bad("cannot name a model"));
  EXPECT_THAT(sending([](auto& request) { request.set_session("1"); }), bad("hexadecimal"));
  EXPECT_THAT(sending([](auto& request) { request.set_records(1 << 30); }), bad("party 0"));
  EXPECT_THAT(sending([](auto& request) { request.set_tokens(-1); }), bad("party 0"));
  EXPECT_THAT(sending([](auto& request) { request.set_tokens(5); }), bad("does not fit"));

  RawRun twice = request();
  twice.send().await_all();
  EXPECT_THAT([&] { twice.send({0}).await(0); }, fails_with(ErrorKind::refused, "new id"));
  expect_right_answer(client);
}

TEST(StartUp, APortInUseIsAClearError) {
  const TestCluster parties;
  PartyProcess second({"--config", parties.config_file(0)}, parties.path("second.log"));
  while (!second.exit_code()) std::this_thread::sleep_for(5ms);
  EXPECT_EQ(second.exit_code(), 2);
  EXPECT_THAT(second.failure().what(), HasSubstr(parties.hosts[0] + ": the port is in use"));
}

}  // namespace
}  // namespace tercet::test
