#pragma once

#include <array>
#include <string>

#include "tercet/error.h"

namespace tercet::rpc {

/// Why a party cannot be called.
enum class Fault {
  none,
  name,         ///< Its host name does not resolve.
  port,         ///< Nothing listens at its address, or something else does.
  network,      ///< It does not answer, or the connection broke.
  certificate,  ///< One side does not accept the other's.
  version,      ///< It speaks another wire version, or lacks the call.
  one_way,      ///< It answers this party, but does not call it.
  other,
};

/// Empty for `none`.
inline std::string fault_name(Fault fault) {
  constexpr std::array kNames = {"", "name", "port", "network", "certificate", "version", "one-way", "other"};
  return kNames.at(static_cast<std::size_t>(fault));
}

/// A failure to reach a party, as opposed to the party's answer.
class LinkError : public Error {
 public:
  LinkError(Fault fault, ErrorKind kind, const std::string& message) : Error(kind, message), fault_(fault) {}
  LinkError(Fault fault, const Error& error) : Error(error), fault_(fault) {}

  [[nodiscard]] Fault fault() const { return fault_; }

 private:
  Fault fault_;
};

inline Fault fault_of(const Error& error) {
  const auto* known = dynamic_cast<const LinkError*>(&error);
  return known != nullptr ? known->fault() : Fault::other;
}

}  // namespace tercet::rpc
