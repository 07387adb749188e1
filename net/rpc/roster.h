#pragma once

#include <chrono>
#include <map>
#include <set>
#include <string>

namespace tercet::rpc {

/// A client's certificate that this party's operator has admitted. The roles are the operator's choice.
struct Admitted {
  std::string name;
  std::set<std::string> roles;
  std::string key_digest;
  std::chrono::sys_seconds expiry;
};

/// Keys are revoked, not certificates: the holder of an ECDSA signature can make a second valid one, and so
/// give its certificate a new fingerprint.
struct Revoked {
  std::map<std::string, std::string> keys;  ///< By digest, each with its holder's name.
  std::set<std::string> names;              ///< Of clients for which `client_trust` no longer counts.
};

/// One operator's decisions about single certificates.
struct Roster {
  std::map<std::string, Admitted> clients;  ///< By fingerprint.
  Revoked revoked;
};

}  // namespace tercet::rpc
