#pragma once

#include <filesystem>
#include <mutex>
#include <optional>

#include "client/cluster/cluster.h"
#include "client/cluster/local_cluster.h"
#include "client/reporter.h"
#include "client/trios/trios.h"

namespace tercet {

/// Clusters that are running already, or a local one that starts when it is first needed.
class Parties {
 public:
  Parties(const std::vector<std::filesystem::path>& cluster_files, const sdk::ClientOptions& options);
  Parties(std::filesystem::path folder, DeviceChoice device, Wiring wiring = {});

  [[nodiscard]] bool is_local() const { return !folder_.empty(); }
  [[nodiscard]] const std::filesystem::path& folder() const { return folder_; }

  Trios& trios(const Reporter& reporter);

  /// The one trio of local parties.
  Cluster& cluster(const Reporter& reporter) { return trios(reporter).cluster(0); }

 private:
  std::filesystem::path folder_;
  DeviceChoice device_ = DeviceChoice::automatic;
  Wiring wiring_;

  std::mutex starting_;
  std::optional<LocalCluster> processes_;
  std::optional<Trios> trios_;
};

}  // namespace tercet
