#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "net/rpc/address.h"

namespace tercet {

/// Serves /metrics, /healthz and /readyz over plain HTTP. It waits for no caller, and holds only so many.
class MonitorServer {
 public:
  struct Pages {
    std::function<std::string()> metrics;                 ///< On a thread of its own, so it may be slow.
    std::function<std::optional<std::string>()> unready;  ///< Why the party is not ready. It must not wait.
  };

  /// Throws bad_input if it cannot listen.
  MonitorServer(const rpc::Address& listen, Pages pages);
  ~MonitorServer();

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet
