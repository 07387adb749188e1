#pragma once

#include <array>
#include <chrono>
#include <thread>

#include "core/error.h"
#include "net/rpc/address.h"
#include "tests/tools/command/tiny_models.h"

namespace tercet::test {

inline std::string free_addresses() {
  const auto [first, second, third] = rpc::free_loopback_addresses();
  return concat(first.text(), ',', second.text(), ',', third.text());
}

class TrialCluster : public TinyModelTest {
 protected:
  void SetUp() override {
    const Outcome made = tercet({"cluster", "init", root, "--hosts", free_addresses()});
    ASSERT_EQ(made.code, 0) << made.err;
    for (std::size_t party = 0; party < parties.size(); ++party) {
      parties[party].emplace("mpc-party", Words{"--config", concat(root, "/party", party, "/party.toml")});
    }
    for (int tries = 0; tercet(Words{"cluster", "status"} + client).code != 0; ++tries) {
      ASSERT_LT(tries, 100) << "the parties never became ready";
      std::this_thread::sleep_for(std::chrono::milliseconds(200));
    }
  }

  const std::string root = folder.path() / "trial";
  const Words client = {"--cluster", root + "/client.toml"};
  const Words admin = {"--cluster", root + "/admin.toml"};
  const Words share = {"model", "share", tiny(), "--name", "films"};
  const Words with_embed = {"--tasks", "classify,embed"};
  const Words films = client + Words{"--model", "films"};
  std::array<std::optional<Program>, 3> parties;
};

}  // namespace tercet::test
