#pragma once

#include <chrono>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "net/rpc/trust.h"

namespace tercet {

struct Expiry {
  /// "own", "party 1", "client NAME" or "authority NAME".
  std::string holder;
  std::string fingerprint;
  std::chrono::sys_seconds time;
  bool is_for_clients = false;  ///< Which other clients are not told of.
};

/// Every certificate of `trust` that is not revoked, except for what `party` trusts for itself.
std::vector<Expiry> list_expiries(const rpc::Trust& trust, int party);

/// Such as "expires on 2031-05-17, within 12 days", if that is within 30 days or past.
std::optional<std::string> expiry_warning(std::chrono::sys_seconds time);

/// When the certificates that a party relies on expire. Thread-safe.
class CertificateDates {
 public:
  CertificateDates(const rpc::Trust& trust, int party) : party_(party) { update(trust); }

  void update(const rpc::Trust& trust);

  /// One for each holder: of those that have several, the last to expire.
  [[nodiscard]] std::vector<Expiry> expiries() const;

 private:
  const int party_;
  mutable std::mutex mutex_;
  std::vector<Expiry> expiries_;
};

}  // namespace tercet
