// The client's side of a Decode call, against servers whose replies the test scripts.

#include <atomic>

#include "api/config/party_config.h"
#include "api/wire.h"
#include "client/cluster/cluster.h"
#include "net/rpc/server.h"
#include "tests/cluster/cluster_files.h"
#include "tests/party/tiny_decoder.h"
#include "tests/support/errors.h"
#include "tests/support/eventually.h"

namespace tercet::test {
namespace {

class ScriptedParties : public testing::Test {
 protected:
  using Script = std::function<void(int party, rpc::ServerCall& call)>;

  /// They answer Status as a party did before it could run decoders. With no script they lack Decode too.
  void start(const Script& script = {}) {
    for (int party = 0; party < kParties; ++party) {
      std::vector<rpc::Handler> methods = {{kStatusMethod.name, [](rpc::ServerCall& call) {
                                              v1::StatusReply reply;
                                              reply.set_version("0.1.0");
                                              call.write(rpc::encode(reply));
                                            }}};
      if (script) methods.push_back({kDecodeMethod.name, std::bind_front(script, party)});
      const PartyConfig config = load_party_config(files.config_file(party));
      servers.at(party) = std::make_unique<rpc::Server>(rpc::ServerOptions{
          party, config.listen, config.credentials, config.parties, config.client_trust, methods});
    }
    cluster = std::make_unique<Cluster>(files.path("admin.toml"));
  }

  static void write_zeros(rpc::ServerCall& call, std::size_t count) {
    v1::DecodeReply reply;
    write_values({64, 0, std::vector<std::uint64_t>(count)}, 0, count, reply);
    call.write(rpc::encode(reply));
  }

  [[nodiscard]] std::size_t score(const Prompt& prompt) const {
    std::size_t values = 0;
    cluster->score(model, prompt, [&](std::span<const float> rows) {
      values += rows.size();
      return true;
    });
    return values;
  }

  const ClusterFiles files;
  RemoteModel model = {"decoder", random_id(), tiny_decoder()->card};
  std::atomic<bool> helper_done = false;
  std::array<std::unique_ptr<rpc::Server>, kParties> servers;
  std::unique_ptr<Cluster> cluster;
};

TEST_F(ScriptedParties, ACallThatTheyLackIsRefused) {
  start();
  EXPECT_THAT([&] { return score(random_prompt(8, 0)); }, fails_with(ErrorKind::refused, "upgrade"));
}

TEST_F(ScriptedParties, OneThatIsFarAheadIsNotKeptWaiting) {
  constexpr int kRow = 1 << 17;
  model.card.config.vocabulary = kRow;
  start([&](int party, rpc::ServerCall& call) {
    if (party != 2) wait_until([&] { return helper_done.load(); });
    for (int row = 0; row < 40; ++row) write_zeros(call, kRow);  // More than a connection buffers.
    helper_done = true;
  });
  EXPECT_EQ(score(random_prompt(35, 0)), 35 * kRow);
}

TEST_F(ScriptedParties, AMissingResultIsAnError) {
  start([&](int party, rpc::ServerCall& call) {
    for (int row = party == 1 ? 1 : 0; row < 8; ++row) write_zeros(call, model.card.config.vocabulary);
  });
  EXPECT_THAT([&] { return score(random_prompt(8, 0)); }, fails_with(ErrorKind::cheating, "before its last"));
}

}  // namespace
}  // namespace tercet::test
