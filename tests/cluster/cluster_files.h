#pragma once

// The tests' harness for clusters. ClusterFiles lays one out. TestCluster runs its parties as processes, and
// InterposedCluster runs them in the test's own.

#include <array>
#include <functional>
#include <string>

#include "net/rpc/address.h"
#include "tests/support/paths.h"

namespace tercet::test {

/// What `tercet cluster init` writes, for three free ports of loopback. No party runs.
class ClusterFiles {
 public:
  ClusterFiles();

  [[nodiscard]] std::filesystem::path path(const std::string& name) const { return folder.path() / name; }
  [[nodiscard]] std::filesystem::path config_file(int party) const;
  [[nodiscard]] std::filesystem::path share_file(int party) const;

  /// How errors name a party.
  [[nodiscard]] std::string name(int party) const;

  const TemporaryFolder folder;
  std::array<std::string, kParties> hosts;

 protected:
  /// Waits until all three parties say that they are ready. `check` may throw to end the wait.
  void await_status(const std::function<void()>& check) const;
};

}  // namespace tercet::test
