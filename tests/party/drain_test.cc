#include <csignal>
#include <fstream>

#include "core/files.h"
#include "net/rpc/health.h"
#include "tests/party/decoder_cluster.h"
#include "tests/party/raw_requests.h"
#include "tests/party/scrape.h"
#include "tests/support/errors.h"
#include "tests/support/eventually.h"

namespace tercet::test {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::StartsWith;

class Drain : public DecoderCluster {
 protected:
  /// Starts party 2 again, with monitoring and this time for a drain.
  void restart(int seconds) {
    parties.signal(2, SIGKILL);
    const std::filesystem::path file = parties.config_file(2);
    const std::string rest = read_file(file);
    monitor = rpc::free_loopback_addresses()[0];
    std::ofstream(file) << "drain_seconds = " << seconds << '\n'
                        << rest << "[monitoring]\nlisten = \"" << monitor.text() << "\"\n";
    parties.start(2);
    parties.await_ready();
  }

  [[nodiscard]] RawRun leave_a_call_open() const {
    RawRun run(parties.path("client.toml"), model);
    run.send({2});
    wait_until([&] { return metric(monitor, "tercet_calls_open") == 1; });
    return run;
  }

  void begin_drain() {
    kill(parties.process(2).id(), SIGTERM);
    wait_until([&] { return http_get(monitor, "/readyz").starts_with("HTTP/1.1 503"); });
  }

  int await_exit() {
    wait_until([&] { return parties.process(2).exit_code().has_value(); });
    return *parties.process(2).exit_code();
  }

  rpc::Address monitor;
};

TEST_F(Drain, CallsInProgressFinishAndNewOnesAreRefused) {
  restart(3600);
  parties.share();
  const RemoteModel tiny = client.open_model("tiny");
  const rpc::Connection helper = Dialer(load_client_config(parties.path("client.toml"))).dial()[2];
  EXPECT_TRUE(rpc::is_serving(helper, 60s));
  Background reply(*this);
  reply.await_token();
  RawRun early(parties.path("client.toml"), tiny);
  early.send({2});
  wait_until([&] { return metric(monitor, "tercet_calls_open") == 2; });

  begin_drain();
  EXPECT_FALSE(rpc::is_serving(helper, 60s));
  EXPECT_THAT(http_get(monitor, "/healthz"), StartsWith("HTTP/1.1 200"));
  EXPECT_THAT(client.status()[2].problem, HasSubstr("draining"));
  RawRun late(parties.path("client.toml"), tiny);
  late.send();
  for (int party = 0; party < kParties; ++party) {
    EXPECT_THAT([&] { late.await(party); },
                fails_with(ErrorKind::unavailable, parties.name(2) + " is unavailable: it is draining"));
  }
  reply.await_token();
  reply.expect_unharmed();

  // The helper is done with this one long before the others are, and must not leave them.
  early.send({0, 1}).await_all();
  EXPECT_EQ(await_exit(), 0);
  EXPECT_THAT(read_file(parties.log(2)), testing::Not(HasSubstr("cut off")));
}

TEST_F(Drain, EndsAtASecondSignal) {
  restart(3600);
  const RawRun waiting = leave_a_call_open();
  begin_drain();
  kill(parties.process(2).id(), SIGTERM);
  EXPECT_EQ(await_exit(), 0);
  EXPECT_THAT([&] { waiting.await(2); }, testing::Not(fails_with(ErrorKind::unavailable, "in time")));
}

TEST_F(Drain, EndsWithItsTime) {
  restart(0);
  const RawRun waiting = leave_a_call_open();
  kill(parties.process(2).id(), SIGTERM);
  EXPECT_EQ(await_exit(), 0);
  EXPECT_THAT(read_file(parties.log(2)), HasSubstr("cut off"));
}

}  // namespace
}  // namespace tercet::test
