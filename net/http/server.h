#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "net/http/exchange.h"

namespace tercet::http {

struct ServerOptions {
  std::string host;
  int port = 0;
  std::optional<std::string> certificate;  ///< PEM files. With them, it speaks only TLS.
  std::optional<std::string> key;
  std::size_t max_head_bytes = 32 << 10;
  std::size_t max_body_bytes = 0;
  /// One more closes the oldest that is between requests, so that silent callers cannot keep others out.
  std::size_t max_connections = 0;
  /// With this, a connection serves one request. Even in the middle of that, it is dropped at this age, or if
  /// it is the oldest and there is one too many.
  std::optional<std::chrono::milliseconds> lifetime;
  bool answers_malformed = true;  ///< Otherwise a head that is malformed or too large gets no reply.
};

using Handler = std::function<void(Exchange&)>;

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

  /// Serves until `stop`, and then drops every connection.
  void run(const Handler& handle, const std::stop_token& stop);

  /// Calls `ready`, and serves until SIGINT or SIGTERM. Requests in progress then have a while to end, or
  /// until a second signal.
  void run_until_signal(const Handler& handle, const std::function<void()>& ready);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet::http
