#pragma once

// Whom a party or a client believes. Every TLS handshake and every call is judged here.

#include <array>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>

#include "net/rpc/address.h"
#include "net/rpc/certificates.h"
#include "net/rpc/roster.h"

namespace tercet::rpc {

/// A party's own key, and all that its operator has said of others'.
struct Trust {
  Credentials credentials;
  std::array<Endpoint, kParties> parties;
  std::string client_trust;  ///< PEM: clients' own certificates, or authorities that may give roles.
  Roster roster;

  /// With this party's revocations in it.
  [[nodiscard]] Endpoint endpoint(int party) const;
};

/// Throws `refused` unless the server that presented `certificate` is the party of `endpoint`.
void vet_server(const std::string& certificate, const Endpoint& endpoint);

/// Who the caller that presented `certificate` is, and which roles it has here. Throws `refused`.
Identity vet_caller(const std::string& certificate, const Trust& trust);

/// vet_caller() under a Trust that may change, with its answers remembered for a short time. Thread-safe.
class Gate {
 public:
  explicit Gate(Trust trust) { update(std::move(trust)); }

  void update(Trust trust);
  [[nodiscard]] std::shared_ptr<const Trust> trust() const;

  Identity vet(const std::string& certificate);
  bool accepts(const std::string& certificate);

 private:
  struct Vetted {
    Identity identity;
    std::chrono::system_clock::time_point until;
  };

  mutable std::mutex mutex_;
  std::shared_ptr<const Trust> trust_;
  std::map<std::string, Vetted> vetted_;
};

}  // namespace tercet::rpc
