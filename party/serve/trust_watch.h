#pragma once

#include <thread>

#include "api/trust/trust_dates.h"
#include "party/party.h"

namespace tercet {
class Access;
namespace rpc {
class Mesh;
}

/// Gives a running party the keys, pins, addresses and roster that are in its files, and warns of expiry.
/// Files that cannot be used change nothing.
class TrustWatch {
 public:
  /// What it is given must outlive it.
  TrustWatch(const PartyConfig& config, Log log, rpc::Mesh& mesh, rpc::Server& server,
             CertificateDates& dates, Access& access);

 private:
  void watch(const std::stop_token& stop);
  void look();
  void reload();
  void warn_of_expiry();

  const std::filesystem::path file_;
  const int party_;
  const Log log_;
  rpc::Mesh& mesh_;
  rpc::Server& server_;
  CertificateDates& dates_;
  Access& access_;

  std::string in_use_;  ///< Stamps of the files.
  std::string last_seen_;
  std::string complaint_;
  std::string certificate_;
  bool moving_links_ = false;
  std::chrono::steady_clock::time_point next_warning_;
  std::jthread thread_;
};

}  // namespace tercet
