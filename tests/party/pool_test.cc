#include <csignal>
#include <fstream>
#include <future>
#include <thread>

#include "api/privacy_wire.h"
#include "core/files.h"
#include "runtime/encode/clear_model.h"
#include "tests/party/raw_requests.h"
#include "tests/party/tiny_decoder.h"
#include "tests/support/errors.h"
#include "tests/support/eventually.h"

namespace tercet::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

template <class Parties>
class PoolOf : public testing::Test {
 protected:
  explicit PoolOf(const auto& settings) : parties(settings) { share(); }

  void share() {
    Cluster(parties.path("admin.toml")).share_model("tiny", *tiny_model());
    model = client.open_model("tiny");
  }

  /// Checks the answer, and says whether it came from the pool.
  [[nodiscard]] bool run(int records = 3, int tokens = 7) const {
    const TokenBatch batch = random_batch(records, tokens, ++seed);
    const BatchResult result = client.run(model, Task::classify, batch);
    EXPECT_THAT(
        result.outputs,
        testing::Pointwise(testing::FloatNear(0.05F),
                           ClearModel(tiny_model(), ClearEngine::floating).run(Task::classify, batch)));
    return result.prepared;
  }

  /// Waits until party 0 wants no more and each party has `ready` entries. Returns party 0's pool.
  PoolStatus await(std::uint64_t ready) const {
    for (int attempt = 0;; ++attempt) {
      const std::array<PartyStatus, kParties> statuses = admin.status();
      bool settled = true;
      for (const PartyStatus& status : statuses) {
        EXPECT_LE(status.pool.used_bytes, status.pool.bytes);
        settled = settled && status.ready && !status.pool.filling && status.pool.ready == ready &&
                  (ready > 0 || status.pool.used_bytes == 0);
      }
      if (settled) return statuses[0].pool;
      ensure(attempt < 1000, "party 0 has ", statuses[0].pool.ready, " entries, not ", ready);
      std::this_thread::sleep_for(30ms);
    }
  }

  void fill() const {
    EXPECT_FALSE(run());
    await(2);
  }

  Parties parties;
  const Cluster client{parties.path("client.toml")};
  const Cluster admin{parties.path("admin.toml")};
  RemoteModel model;
  mutable std::atomic<unsigned> seed = 0;
};

class Pool : public PoolOf<TestCluster> {
 protected:
  explicit Pool(const std::string& limits = "prepared_mib = 64") : PoolOf(limits) {}
};

class HeldPool : public PoolOf<InterposedCluster> {
 protected:
  HeldPool() : PoolOf([](PartyConfig& config) { config.limits.prepared_mib = 64; }) {}

  /// A request that stops once party 0 has taken an entry for it. Nothing is prepared until it goes on.
  [[nodiscard]] RawRun hang() {
    hold.emplace(parties);
    RawRun run(parties.path("client.toml"), model);
    run.send();
    wait_until([&] { return hold->held() == 1; });
    return run;
  }

  [[nodiscard]] rpc::Connection dial(int party) const {
    return Dialer(load_client_config(parties.path("admin.toml"))).dial().at(party);
  }

  std::optional<Hold> hold;
};

TEST_F(Pool, AClientCannotTryWhichShapesOthersHaveSent) {
  fill();
  EXPECT_FALSE(admin.run(model, Task::classify, random_batch(3, 7, 1)).prepared);
  await(4);
  EXPECT_TRUE(admin.run(model, Task::classify, random_batch(3, 7, 2)).prepared);
  EXPECT_TRUE(run());
}

TEST_F(HeldPool, EachEntryServesOneRequestAndNoneIsMadeWhileAnyRuns) {
  fill();
  EXPECT_FALSE(run(2, 7));
  await(4);

  // The request that hangs has one entry of the first kind, so one is left, and two of the second.
  const RawRun hanging = hang();
  std::vector<std::future<bool>> runs(8);
  for (std::size_t i = 0; i < runs.size(); ++i)
    runs[i] = std::async(std::launch::async, [this, i] { return run(2 + static_cast<int>(i % 2), 7); });
  std::array<int, 2> prepared{};
  for (std::size_t i = 0; i < runs.size(); ++i) prepared.at(i % 2) += runs[i].get() ? 1 : 0;
  EXPECT_EQ(prepared, (std::array{2, 1}));

  // Its entry goes at all three, though it is cancelled.
  for (const auto& call : hanging.calls) call->cancel();
  hold.reset();
  await(4);
  EXPECT_TRUE(run());
}

TEST_F(HeldPool, PartyZeroPreparesNothingThatItsOwnPolicyForbids) {
  fill();
  const RawRun hanging = hang();
  v1::WeakestProtocolRequest demand;
  demand.set_model("tiny");
  demand.set_protocol("aby3");
  ask<v1::Empty>(*dial(0).call(kSetWeakestProtocolMethod.name), demand);
  hold.reset();
  hanging.await_all();
  EXPECT_THAT(await(1).problem, testing::AllOf(HasSubstr("party 0"), HasSubstr("aby3")));
}

TEST_F(HeldPool, AFaultyRequestSpendsItsEntryAndNoClientGetsPastAPolicy) {
  fill();
  const RawRun hanging = hang();
  RawRun different(parties.path("client.toml"), model);
  different.requests[2].set_task("embed");
  different.send();
  for (int party = 0; party < kParties; ++party)
    EXPECT_THAT([&] { different.await(party); }, fails_with(ErrorKind::cheating, "different requests"));
  EXPECT_FALSE(run());
  hold.reset();
  await(2);

  Cluster(parties.path("admin.toml")).set_policy("tiny", Policy{{1, 1e-5}, privacy::Promise{3, 1e-5}});
  EXPECT_THAT([&] { static_cast<void>(run()); }, fails_with(ErrorKind::refused, "policy"));
  EXPECT_THAT([&] { ask<v1::Empty>(*dial(1).call(kPrepareMethod.name), v1::PrepareRequest()); },
              fails_with(ErrorKind::refused, "only a party"));
}

TEST_F(Pool, IsDroppedWhenAPartyRestartsOrTheModelGoes) {
  fill();
  parties.signal(0, SIGKILL);
  parties.start(0);
  await(0);
  fill();

  parties.signal(2, SIGKILL);
  for (int attempt = 0; admin.status()[0].pool.ready + admin.status()[1].pool.ready > 0; ++attempt) {
    ASSERT_LT(attempt, 1000);
    std::this_thread::sleep_for(10ms);
  }
  parties.start(2);
  parties.await_ready();
  for (int attempt = 0; !run(); ++attempt) {
    ASSERT_LT(attempt, 100);
    std::this_thread::sleep_for(300ms);
  }

  share();
  await(0);
  fill();
  Cluster(parties.path("admin.toml")).remove_model("tiny");
  await(0);
}

class SmallPool : public Pool {
 protected:
  SmallPool() : Pool("prepared_mib = 2") {}
};

TEST_F(SmallPool, StaysWithinItsBoundAndFavoursTheLatestKind) {
  fill();
  EXPECT_FALSE(run(2, 7));
  EXPECT_EQ(await(2).used_bytes, 2 << 20);
  EXPECT_TRUE(run(2, 7));
  await(2);

  EXPECT_FALSE(run(16, 64));
  await(2);
  EXPECT_THAT(read_file(parties.log(0)), HasSubstr("prepared_mib of 2 has no room"));

  // It is not tried again, which would cost the others their entries.
  EXPECT_FALSE(run(16, 64));
  const PoolStatus after = admin.status()[0].pool;
  EXPECT_FALSE(after.filling);
  EXPECT_EQ(after.ready, 2);
}

class NoPool : public Pool {
 protected:
  NoPool() : Pool("") {}
};

TEST_F(NoPool, NothingIsPreparedUnlessAllThreeHaveAPoolAndTheModelLoaded) {
  EXPECT_FALSE(run());
  EXPECT_EQ(await(0).bytes, 0);

  parties.signal(0, SIGTERM);
  std::ofstream(parties.config_file(0), std::ios::app) << "prepared_mib = 8\n";
  parties.start(0);
  parties.await_ready();
  EXPECT_FALSE(run());
  EXPECT_THAT(await(0).problem, HasSubstr("party 1: it has no pool"));
  EXPECT_FALSE(run());

  // With room for one model, party 1 prepares only for the one that was run last.
  for (const int party : {1, 2}) {
    parties.signal(party, SIGTERM);
    std::ofstream(parties.config_file(party), std::ios::app)
        << "prepared_mib = 8\nmax_loaded_models = " << party << '\n';
    parties.start(party);
  }
  parties.await_ready();
  Cluster(parties.path("admin.toml")).share_model("other", *tiny_model());
  EXPECT_FALSE(run());
  model = client.open_model("other");
  EXPECT_FALSE(run());
  await(2);
  EXPECT_TRUE(run());
}

}  // namespace
}  // namespace tercet::test
