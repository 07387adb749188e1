#include "tests/cluster/cluster_files.h"

#include <thread>

#include "client/cluster/cluster.h"
#include "sharing/replicated.h"

namespace tercet::test {

ClusterFiles::ClusterFiles() {
  std::ranges::transform(rpc::free_loopback_addresses(), hosts.begin(), &rpc::Address::text);
  init_cluster(folder.path(), hosts);
}

std::filesystem::path ClusterFiles::config_file(int party) const {
  return path(concat("party", party, "/party.toml"));
}

std::filesystem::path ClusterFiles::share_file(int party) const {
  return path(concat("party", party, "/data/", kReplicatedScheme, "/tiny.shares"));
}

std::string ClusterFiles::name(int party) const {
  return concat("party ", party, " at ", hosts.at(party));
}

void ClusterFiles::await_status(const std::function<void()>& check) const {
  const Cluster cluster(path("client.toml"));
  for (int attempt = 0;; ++attempt) {
    std::this_thread::sleep_for(std::chrono::milliseconds(50));
    const std::array<PartyStatus, kParties> statuses = cluster.status();
    if (std::ranges::all_of(statuses, &PartyStatus::ready)) return;
    check();
    ensure(attempt < 600, "the parties never became ready: ", statuses[0].problem, statuses[1].problem,
           statuses[2].problem);
  }
}

}  // namespace tercet::test
