#pragma once

#include <array>
#include <memory>
#include <string>

#include "client/cluster/cluster.h"
#include "client/cluster/party_process.h"
#include "tests/cluster/cluster_files.h"

namespace tercet::test {

/// A tiny classifier with its plan.
std::shared_ptr<const Model> tiny_model();

/// Records of random ids and of several lengths.
TokenBatch random_batch(int records, int tokens, unsigned seed);

/// Runs a batch of the tiny model, shared as "tiny", and compares the logits with the `float` engine's.
void expect_right_answer(const Cluster& cluster, unsigned seed = 0);

/// A cluster as an operator would set it up, with real mpc-party processes on loopback.
class TestCluster : public ClusterFiles {
 public:
  /// Returns once all are ready. `limits` is the body of each party's [limits] table.
  explicit TestCluster(const std::string& limits = "",
                       std::array<std::string, kParties> devices = {"cpu", "cpu", "cpu"});

  void start(int party);
  void await_ready() const;

  /// Sends a signal, and waits for the party to end unless it only stops or continues it.
  void signal(int party, int number);

  [[nodiscard]] PartyProcess& process(int party) const { return *processes_.at(party); }
  [[nodiscard]] std::filesystem::path log(int party) const;

  /// Has the owner share tiny_model() as "tiny".
  void share() const;

 private:
  std::array<std::string, kParties> devices_;
  std::array<std::unique_ptr<PartyProcess>, kParties> processes_;
};

}  // namespace tercet::test
