#pragma once

#include <filesystem>
#include <memory>

#include "client/cluster/wiring.h"
#include "core/device.h"

namespace tercet {

/// Three `mpc-party` processes on loopback, with TLS, that stop with this object or with this process.
class LocalCluster {
 public:
  /// Keeps certificates and shares under `folder`, so a model shared once is there the next time.
  /// Returns once all three are ready.
  LocalCluster(const std::filesystem::path& folder, DeviceChoice device, const Wiring& wiring = {});
  ~LocalCluster();

  /// An admin.toml for these parties.
  [[nodiscard]] const std::filesystem::path& config() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

/// $TERCET_HOME, or `tercet` in the XDG data folder.
std::filesystem::path tercet_home();

}  // namespace tercet
