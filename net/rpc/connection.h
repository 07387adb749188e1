#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <stop_token>

#include "net/rpc/address.h"
#include "net/rpc/certificates.h"
#include "net/rpc/fault.h"
#include "net/rpc/stream.h"

namespace tercet::rpc {

class PolledCall;

/// The caller's end of a call. It is cancelled if it is destroyed before finish().
class Call : public Stream {
 public:
  /// Writes a message and says that no more will follow.
  virtual bool write_last(const Pieces& message) = 0;

  /// Waits for the end of the call, and throws its error if it failed. For the thread that reads.
  virtual void finish() = 0;

  /// Safe from any thread.
  virtual void cancel() = 0;
};

/// One TCP connection to one party, made by the first call, with TLS 1.3 and certificates on both sides.
/// Calls fail with `unavailable` within 7 seconds of the party falling silent, and with `refused` when
/// either side rejects the other's certificate. After such a failure, make a new Connection. Such failures
/// are LinkErrors.
class Connection {
 public:
  Connection(Endpoint endpoint, const Credentials& credentials, int wire_version = kWireVersion);

  /// `method` is a literal such as "/tercet.v1.Party/Run". The call fails with `unavailable` unless the whole
  /// of it is over within `deadline`. This waits for the connection. A stop cancels the call, and that wait
  /// too. Safe from any thread.
  [[nodiscard]] std::unique_ptr<Call> call(const char* method,
                                           std::optional<std::chrono::milliseconds> deadline = {},
                                           const std::stop_token& stop = {}) const;

  /// A call that begins with the message `first`, and has no deadline. This does not wait.
  [[nodiscard]] std::unique_ptr<PolledCall> polled_call(const char* method, const Pieces& first,
                                                        const std::stop_token& stop) const;

  [[nodiscard]] const Endpoint& endpoint() const;

  /// What the party presented. Empty until a handshake has accepted it.
  [[nodiscard]] std::string certificate() const;

  struct State;  ///< In connection_state.h.

 private:
  std::shared_ptr<const State> state_;
};

}  // namespace tercet::rpc
