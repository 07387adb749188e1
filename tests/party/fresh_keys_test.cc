// What the parties receive when the very same shares are sent again, after a failure and after a restart. A
// pad that was used twice would then show as a message, or part of one, that was seen before.

#include <bit>
#include <set>

#include "api/wire.h"
#include "client/cluster/calls.h"
#include "tests/cluster/interposed_cluster.h"
#include "tests/cluster/test_cluster.h"
#include "tests/support/errors.h"

namespace tercet::test {
namespace {

constexpr std::size_t kBlockBytes = 16;
constexpr std::size_t kNever = -1;

using Blocks = std::set<std::string>;

std::size_t in_common(const Blocks& first, const Blocks& second) {
  return std::ranges::count_if(first, [&](const std::string& block) { return second.contains(block); });
}

/// aby3's proofs open shares of zero that have one bit in each byte, and so few bits repeat by chance.
bool is_sparse(const std::string& block) {
  return std::ranges::all_of(block, [](unsigned char byte) { return std::popcount(byte) <= 1; });
}

class FreshKeys : public testing::TestWithParam<Protocol> {
 protected:
  FreshKeys() {
    Cluster admin(parties_.path("admin.toml"));
    admin.share_model("tiny", *tiny_model(), {}, {GetParam()});
    requests_ =
        requests_for<v1::RunRequest>("tiny", admin.open_model("tiny", GetParam()).sharing, GetParam());
    const std::array<BatchShare, kParties> inputs = share_batch(random_batch(1, 2, 0));
    for (int party = 0; party < kParties; ++party) {
      requests_.at(party).set_task("classify");
      write_input(inputs.at(party), requests_.at(party));
    }
  }

  /// All that the parties receive from each other, until party 1 fails at its message number `failing_at`.
  Blocks attempt(const std::string& session, std::size_t failing_at = kNever) {
    for (int party = 0; party < kParties; ++party) {
      requests_.at(party).set_session(session);
      parties_.set_conduct(party, recording(party == 1 ? failing_at : kNever));
    }
    const auto run = [&] {
      ask_all<v1::RunReply>(Dialer(load_client_config(parties_.path("client.toml"))).dial(), kRunMethod,
                            requests_);
    };
    if (failing_at == kNever) {
      run();
    } else {
      EXPECT_THAT(run, testing::Throws<Error>());
    }
    const std::lock_guard lock(mutex_);
    return *std::exchange(received_, std::make_shared<Blocks>());
  }

  void restart_all() {
    for (int party = 0; party < kParties; ++party) parties_.restart(party);
    parties_.await_ready();
  }

 private:
  Conduct recording(std::size_t failing_at) {
    return {.message = [this, failing_at, blocks = received_](int /*session*/, int /*to*/, std::size_t index,
                                                              const std::vector<std::byte>& message) {
      if (index == failing_at) fail(ErrorKind::unavailable, "party 1 is failing");
      const std::lock_guard lock(mutex_);
      for (std::size_t at = 0; at + kBlockBytes <= message.size(); at += kBlockBytes) {
        std::string block(reinterpret_cast<const char*>(&message[at]), kBlockBytes);
        if (!is_sparse(block)) blocks->insert(std::move(block));
      }
    }};
  }

  std::mutex mutex_;
  std::shared_ptr<Blocks> received_ = std::make_shared<Blocks>();
  std::array<v1::RunRequest, kParties> requests_;
  InterposedCluster parties_;
};

TEST_P(FreshKeys, NothingButThePublicRequestIsReceivedTwice) {
  const std::string session = random_id();
  const Blocks cut = attempt(session, 20);
  const Blocks retried = attempt(random_id());
  restart_all();
  const Blocks replayed = attempt(session);  // The parties have forgotten this id.

  EXPECT_GT(cut.size(), 100);
  EXPECT_GT(replayed.size(), cut.size());
  EXPECT_EQ(in_common(cut, retried), 0);
  EXPECT_EQ(in_common(retried, replayed), 0);
  EXPECT_EQ(in_common(cut, replayed), sizeof(Digest) / kBlockBytes)
      << "the handshake's digest of the request";
}

INSTANTIATE_TEST_SUITE_P(Protocols, FreshKeys,
                         testing::Values(Protocol::masked, Protocol::aby3, Protocol::bgw),
                         [](const auto& info) { return std::string(protocol_name(info.param)); });

}  // namespace
}  // namespace tercet::test
