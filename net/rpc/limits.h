#pragma once

#include <chrono>

namespace tercet::rpc {

/// What callers can make a server hold. "A client" is one certificate.
struct ServerLimits {
  int message_mib = 64;
  int connections = 1024;  ///< Of all clients together,
  int client_connections = 256;
  int calls = 1536;  ///< and their calls in progress, each of which has a thread.
  int client_calls = 512;

  /// For a connection's first call, and for the whole of a call's first message.
  std::chrono::milliseconds first_message = std::chrono::seconds(30);
  /// For each later read and each write, unless the handler says otherwise.
  std::chrono::milliseconds idle = std::chrono::minutes(5);
};

/// How long a session waits for a message from a peer whose links are up.
struct SessionPatience {
  /// While the peer gives no sign of life, as during one step of computing or the loading of a model.
  std::chrono::milliseconds stall = std::chrono::minutes(5);
  /// While it says that it is waiting too, as it does in a queue.
  std::chrono::milliseconds wait = std::chrono::hours(1);
};

}  // namespace tercet::rpc
