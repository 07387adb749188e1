#pragma once

#include <array>
#include <chrono>
#include <functional>
#include <memory>

#include "net/channel.h"
#include "net/rpc/address.h"
#include "net/rpc/certificates.h"
#include "net/rpc/stream.h"

namespace tercet::rpc {

/// The server's end of a call.
class ServerCall : public Stream {
 public:
  /// Checked against the trust file for the kind of caller that it claims to be.
  [[nodiscard]] virtual const Identity& caller() const = 0;

  /// Whether the caller has given up or vanished.
  [[nodiscard]] virtual bool cancelled() const = 0;

  /// From now on the call is cancelled if one write waits this long, as it does when the caller is there but
  /// does not read.
  virtual void limit_writes(std::chrono::milliseconds patience) = 0;
};

struct Method {
  const char* name;                         ///< A literal such as "/tercet.v1.Party/Run".
  std::function<void(ServerCall&)> handle;  ///< Runs on a thread of its own. The caller gets what it throws.
};

struct ServerOptions {
  int party = 0;
  Address listen;
  Credentials credentials;
  std::array<Endpoint, kParties> parties;
  std::string client_trust;  ///< PEM: clients' own certificates, or authorities that may give roles.
  std::vector<Method> methods;
  std::function<void(const char* method, const Identity& caller, const Error& error)> on_failure;
};

/// A gRPC server that speaks only TLS 1.3, and only to holders of trusted certificates.
class Server {
 public:
  /// Throws bad_input if it cannot listen.
  explicit Server(ServerOptions options);

  /// Cancels every call and waits for the handlers.
  ~Server();

 private:
  class Service;
  std::unique_ptr<Service> service_;
};

}  // namespace tercet::rpc
