#pragma once

#include "client/cluster/upkeep.h"
#include "tests/party/privacy_cluster.h"
#include "tests/upkeep/disks.h"

namespace tercet::test {

class UpkeepCluster : public PrivacyCluster {
 protected:
  /// Kills a party, and starts it again after `meanwhile`.
  void restart_party(
      int party, const std::function<void()>& meanwhile = [] {}) {
    if (!parties.process(party).exit_code()) parties.signal(party, SIGKILL);
    meanwhile();
    parties.start(party);
    parties.await_ready();
  }

  /// Returns where its disk now is.
  std::filesystem::path wipe(int party) {
    std::filesystem::path old = parties.path("disk-" + random_id());
    restart_party(party, [&] { std::filesystem::rename(data(party), old); });
    return old;
  }

  /// These return the notices, a line each.
  std::string recover(int party, const std::string& role = "admin") {
    std::string notices;
    recover_party(parties.path(role + ".toml"), party, collect(notices));
    return notices;
  }
  std::string refresh() {
    std::string notices;
    refresh_shares(parties.path("owner.toml"), collect(notices));
    return notices;
  }

  [[nodiscard]] Words weights() const { return combine(weights_on(data(0), 0), weights_on(data(1), 1)); }

 private:
  static UpkeepListener collect(std::string& notices) {
    return [&notices](const Upkept& item) {
      for (const std::string& notice : item.notices) notices += notice + '\n';
    };
  }
};

}  // namespace tercet::test
