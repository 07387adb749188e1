#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "tools/gateway/exchange.h"

namespace tercet::gateway {

struct ServerOptions {
  std::string host;
  int port = 0;
  std::optional<std::string> certificate;  ///< PEM files. With them, it speaks only TLS.
  std::optional<std::string> key;
  std::size_t max_body_bytes = 0;
  std::size_t max_connections = 0;
};

/// HTTP/1.1, with a thread for each connection.
class Server {
 public:
  /// Throws bad_input if it cannot use the address or the certificate.
  explicit Server(const ServerOptions& options);
  ~Server();

  [[nodiscard]] bool is_loopback() const;

  /// Opens the port, or throws bad_input.
  void listen();
  [[nodiscard]] std::string url() const;

  /// Calls `ready`, and serves until SIGINT or SIGTERM. Requests in progress then have a while to end, or
  /// until a second signal.
  void run(const std::function<void(Exchange&)>& handle, const std::function<void()>& ready);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet::gateway
