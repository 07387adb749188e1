#pragma once

#include <condition_variable>
#include <thread>

#include "net/http/server.h"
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

 private:
  void answer(http::Exchange& exchange);
  std::string scrape(const std::stop_token& dropped);
  void read_when_wanted(const std::stop_token& stop);

  const Pages pages_;
  http::Server server_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  bool is_wanted_ = false;
  std::uint64_t readings_ = 0;
  std::string metrics_;

  std::jthread reader_;
  std::jthread acceptor_;
};

}  // namespace tercet
