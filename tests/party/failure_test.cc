#include <csignal>
#include <future>
#include <thread>

#include "client/cluster/calls.h"
#include "party/wire.h"
#include "tests/party/test_cluster.h"
#include "tests/support/errors.h"

namespace tercet::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

class Failure : public testing::Test {
 protected:
  explicit Failure(const std::string& limits = "max_running = 1") : parties(limits) {
    parties.share();
    model = client.open_model("tiny");
  }

  [[nodiscard]] v1::RunRequest request_for_party_zero() const {
    v1::RunRequest request;
    request.set_protocol(kMaskedProtocol);
    request.set_session(random_id());
    request.set_model(model.name);
    request.set_sharing(model.sharing);
    request.set_task("embed");
    write_input(share_batch(random_batch(1, 4, 0))[0], request);
    return request;
  }

  /// The other two never get it, so a request that is sound holds its turn until the call is dropped.
  [[nodiscard]] std::unique_ptr<rpc::Call> send_to_party_zero(const v1::RunRequest& request) const {
    const ClientConfig config = load_client_config(parties.path("client.toml"));
    std::unique_ptr<rpc::Call> call = rpc::Connection(config.parties[0], config.credentials).call(kRunMethod);
    call->write_last(rpc::encode(request));
    std::this_thread::sleep_for(200ms);
    return call;
  }

  /// A whole request that is under way at all three parties, behind one that holds the only turn.
  [[nodiscard]] std::future<BatchResult> start_request() {
    blocker = send_to_party_zero(request_for_party_zero());
    auto running = std::async(std::launch::async,
                              [this] { return client.run(model, Task::embed, random_batch(1, 4, 0)); });
    EXPECT_EQ(running.wait_for(1200ms), std::future_status::timeout);
    return running;
  }

  [[nodiscard]] auto names(int party) const {
    return fails_with(ErrorKind::unavailable, parties.name(party));
  }

  TestCluster parties;
  const Cluster client{parties.path("client.toml")};
  RemoteModel model;
  std::unique_ptr<rpc::Call> blocker;
};

TEST_F(Failure, AKilledPartyIsNamedAndCanComeBack) {
  for (int party = 0; party < kParties; ++party) {
    const std::shared_future<BatchResult> running = start_request();
    parties.signal(party, SIGKILL);
    EXPECT_THAT([&] { running.get(); }, names(party));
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
  const std::shared_future<BatchResult> running = start_request();
  parties.signal(1, SIGSTOP);
  EXPECT_THAT([&] { expect_right_answer(Cluster(parties.path("client.toml"))); }, names(1));
  EXPECT_THAT([&] { running.get(); }, names(1));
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

TEST_F(Failure, ALongSilenceIsNotDeathAndAVanishedClientFreesItsTurn) {
  std::future<BatchResult> running = start_request();
  EXPECT_EQ(running.wait_for(8s), std::future_status::timeout);  // Longer than it takes to find a party dead.
  blocker.reset();
  EXPECT_EQ(running.get().outputs.size(), model.card.config.width);
}

TEST_F(Failure, BadRequestsAreRefusedByName) {
  const auto sending = [&](const std::function<void(v1::RunRequest&)>& edit) {
    return [this, edit] {
      v1::RunRequest request = request_for_party_zero();
      edit(request);
      send_to_party_zero(request)->finish();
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

  const v1::RunRequest request = request_for_party_zero();
  blocker = send_to_party_zero(request);
  EXPECT_THAT([&] { send_to_party_zero(request)->finish(); }, fails_with(ErrorKind::refused, "new id"));
  blocker.reset();
  expect_right_answer(client);
}

class FullParty : public Failure {
 protected:
  FullParty() : Failure("max_requests = 1") {}
};

TEST_F(FullParty, RefusesAtOnce) {
  blocker = send_to_party_zero(request_for_party_zero());
  EXPECT_THAT([&] { expect_right_answer(client); }, fails_with(ErrorKind::refused, "party 0: it is busy"));
}

TEST(StartUp, APortInUseIsAClearError) {
  const TestCluster parties;
  PartyProcess second({"--config", parties.path("party0/party.toml")}, parties.path("second.log"));
  while (!second.exit_code()) std::this_thread::sleep_for(5ms);
  EXPECT_EQ(second.exit_code(), 2);
  EXPECT_THAT(second.failure().what(), HasSubstr(parties.hosts[0] + ": the port is in use"));
}

}  // namespace
}  // namespace tercet::test
