#pragma once

#include <gtest/gtest.h>

#include <future>

#include "net/rpc/mesh_channel.h"
#include "tests/support/eventually.h"

namespace tercet::rpc {

using test::eventually;

/// Three meshes and their servers, on loopback, in this process.
class Trio {
 public:
  explicit Trio(const MeshOptions& common = {}) {
    const std::array<Address, kParties> addresses = free_loopback_addresses();
    for (int party = 0; party < kParties; ++party) {
      endpoints.at(party) = {party, addresses.at(party), authority.certificate};
      options.at(party) = common;
      options.at(party).self = party;
      options.at(party).credentials = issue(authority, {.name = concat("party ", party), .party = party});
    }
    for (int party = 0; party < kParties; ++party) start(party);
    for (const auto& mesh : meshes_) EXPECT_FALSE(mesh->await_peers(std::chrono::seconds(60)));
  }

  Mesh& operator[](int party) { return *meshes_.at(party); }

  void start(int party) {
    options.at(party).parties = endpoints;
    meshes_.at(party) = std::make_unique<Mesh>(options.at(party));
    servers_.at(party) =
        std::make_unique<Server>(ServerOptions{.party = party,
                                               .listen = endpoints.at(party).address,
                                               .credentials = options.at(party).credentials,
                                               .parties = endpoints,
                                               .client_trust = authority.certificate,
                                               .methods = {meshes_.at(party)->method()},
                                               .on_refused_login = [this](const std::string& reason) {
                                                 const std::lock_guard lock(mutex_);
                                                 refusals_ += reason + '\n';
                                               }});
  }

  /// Gives a running party its present `options` and `endpoints`.
  void update(int party) {
    const Trust trust = {options.at(party).credentials, endpoints, authority.certificate,
                         options.at(party).roster};
    servers_.at(party)->update(trust);
    meshes_.at(party)->update(trust);
  }

  /// The reasons for all refused logins.
  std::string refusals() {
    const std::lock_guard lock(mutex_);
    return refusals_;
  }

  void stop(int party) {
    servers_.at(party).reset();
    meshes_.at(party).reset();
  }

  /// Runs `body(party, session)` at all three parties at once.
  void run(const std::string& id, const std::function<void(int, MeshChannel&)>& body) {
    std::array<std::future<void>, kParties> parts;
    for (int party = 0; party < kParties; ++party) {
      parts.at(party) = std::async(std::launch::async, [&, party] {
        MeshChannel session((*this)[party], id);
        body(party, session);
        session.finish();
      });
    }
    for (auto& part : parts) part.get();
  }

  const Credentials authority = make_authority();
  std::array<Endpoint, kParties> endpoints;
  std::array<MeshOptions, kParties> options;

 private:
  std::mutex mutex_;
  std::string refusals_;
  std::array<std::unique_ptr<Mesh>, kParties> meshes_;
  std::array<std::unique_ptr<Server>, kParties> servers_;
};

}  // namespace tercet::rpc
