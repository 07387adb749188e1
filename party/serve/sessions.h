#pragma once

#include <chrono>

#include "net/rpc/mesh.h"
#include "party/monitor/monitor.h"
#include "party/party.h"

namespace tercet {

/// Opens a party's sessions, which it logs and counts.
class Sessions {
 public:
  Sessions(rpc::Mesh& mesh, Monitor& monitor, const Interposers& interposers)
      : mesh_(mesh), monitor_(monitor), interposers_(interposers) {}

  /// With `patience`, what this returns waits that long for the other two to open the session as well.
  [[nodiscard]] OpenSession opener(std::optional<std::chrono::seconds> patience = {}) const;

 private:
  rpc::Mesh& mesh_;
  Monitor& monitor_;
  const Interposers& interposers_;
};

}  // namespace tercet
