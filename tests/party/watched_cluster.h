#pragma once

#include <gmock/gmock.h>

#include "tests/party/raw_requests.h"
#include "tests/party/scrape.h"
#include "tests/party/tiny_decoder.h"
#include "tests/support/errors.h"
#include "tests/support/eventually.h"

namespace tercet::test {

/// Parties in the test's process that serve metrics, and hold tiny_model() as "tiny".
class WatchedCluster : public testing::Test {
 protected:
  explicit WatchedCluster(const std::function<void(PartyConfig&)>& configure)
      : parties([&](PartyConfig& config) {
          monitors.at(config.party) = add_monitor(config);
          configure(config);
        }) {
    admin.share_model("tiny", *tiny_model());
    model = client.open_model("tiny");
  }

  [[nodiscard]] RawRun request() const { return {connections, model}; }

  void await_metric(int party, const std::string& series, double value) const {
    wait_until([&] { return metric(monitors.at(party), series) == value; });
  }

  std::array<rpc::Address, kParties> monitors;
  InterposedCluster parties;
  Cluster admin{parties.path("admin.toml")};
  const Cluster client{parties.path("client.toml")};
  const Connections connections = Dialer(load_client_config(parties.path("client.toml"))).dial();
  RemoteModel model;
};

}  // namespace tercet::test
