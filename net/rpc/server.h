#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <memory>

#include "net/channel.h"
#include "net/rpc/address.h"
#include "net/rpc/certificates.h"
#include "net/rpc/limits.h"
#include "net/rpc/stream.h"
#include "net/rpc/trust.h"

namespace tercet::rpc {

/// As a limit on reads or writes. A caller that has died is still noticed, by its pings.
inline constexpr std::chrono::years kEndlessPatience{100};

/// The server's end of a call. Until its handler says otherwise, it has the deadlines of ServerLimits.
class ServerCall : public Stream {
 public:
  /// As vet_caller() gives it.
  [[nodiscard]] virtual const Identity& caller() const = 0;

  /// Whether the caller has given up or vanished.
  [[nodiscard]] virtual bool cancelled() const = 0;

  /// From now on the call is cancelled if one write waits this long, as it does when the caller is there but
  /// does not read.
  virtual void limit_writes(std::chrono::milliseconds patience) = 0;

  /// The same for reads, of a caller that is there but does not send.
  virtual void limit_reads(std::chrono::milliseconds patience) = 0;
};

struct Handler {
  const char* name;                         ///< A literal such as "/tercet.v1.Party/Run".
  std::function<void(ServerCall&)> handle;  ///< Runs on a thread of its own. The caller gets what it throws.
  bool versioned = true;                    ///< False if callers other than Tercet must be able to use it.
};

struct ServerOptions {
  int party = 0;
  Address listen;
  Credentials credentials;
  std::array<Endpoint, kParties> parties;
  std::string client_trust;  ///< PEM: clients' own certificates, or authorities that may give roles.
  std::vector<Handler> methods;
  std::function<void(const char* method, const Identity& caller, const Error& error)> on_failure;
  Roster roster;
  ServerLimits limits;

  /// Told of each certificate that is turned away, and why. Anyone who can reach the port can cause this.
  std::function<void(const std::string& reason)> on_refused_login;
  /// Told of each call that is refused for having too many "connections" or "calls".
  std::function<void(const char* limit)> on_overload;
};

/// A gRPC server that speaks only TLS 1.3, and only to holders of trusted certificates.
class Server {
 public:
  /// Throws bad_input if it cannot listen.
  explicit Server(ServerOptions options);

  /// Cancels every call and waits for the handlers.
  ~Server();

  /// New connections get the new certificate, and open ones keep theirs. Callers that are no longer trusted
  /// are cut off. For one thread at a time.
  void update(const Trust& trust);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet::rpc
