#pragma once

#include "core/error.h"
#include "net/rpc/address.h"
#include "tests/cluster/test_cluster.h"
#include "tests/tools/command/tiny_models.h"

namespace tercet::test {

inline std::string free_addresses() {
  const auto [first, second, third] = rpc::free_loopback_addresses();
  return concat(first.text(), ',', second.text(), ',', third.text());
}

class TrialCluster : public TinyModelTest {
 protected:
  TestCluster parties{"", {"auto", "auto", "auto"}};
  const std::string root = parties.folder.path();
  const Words client = {"--cluster", root + "/client.toml"};
  const Words admin = {"--cluster", root + "/admin.toml"};
  const Words share = {"model", "share", tiny(), "--name", "films"};
  const Words with_embed = {"--tasks", "classify,embed"};
  const Words films = client + Words{"--model", "films"};
};

}  // namespace tercet::test
