#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "client/cluster/cluster.h"

namespace tercet {

struct MemoryFigure {
  std::string field;                 ///< Its name in JSON,
  std::string title;                 ///< and in a table.
  std::vector<std::uint64_t> bytes;  ///< Of each party on a device, and of each process on the host.
};

/// Without the figures that the system does not tell.
using PartyMemory = std::vector<MemoryFigure>;

/// Follows the memory of the parties that this process started. Make it once they have loaded their model.
class MemoryWatch {
 public:
  explicit MemoryWatch(const Cluster& cluster);

  /// What the model takes, and the most that requests have added to it so far.
  [[nodiscard]] PartyMemory read() const;

 private:
  struct Process {
    std::filesystem::path folder;  ///< Under /proc.
    std::uint64_t with_model = 0;
    std::uint64_t sharing_peak = 0;
    bool peak_restarted = false;
  };

  const Cluster& cluster_;
  std::array<PartyStatus, kParties> with_model_;
  std::vector<Process> processes_;
};

}  // namespace tercet
