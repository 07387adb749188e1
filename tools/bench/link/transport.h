#pragma once

#include <deque>

#include "core/error.h"
#include "net/rpc/mesh.h"
#include "tools/bench/link/shaper.h"

namespace tercet {

/// Three parties' meshes and servers, linked.
class Transport {
 public:
  Transport(rpc::MeshOptions options, Shaper* shaper) {
    const rpc::Credentials authority = rpc::make_authority();
    const Addresses addresses = rpc::free_loopback_addresses();
    for (int self = 0; self < kParties; ++self) {
      const Addresses dialled = shaper != nullptr ? shaper->detour(self, addresses) : addresses;
      for (int party = 0; party < kParties; ++party)
        options.parties.at(party) = {party, dialled.at(party), authority.certificate};
      options.self = self;
      options.credentials = rpc::issue(authority, {.name = concat("party ", self), .party = self});
      servers_.at(self).emplace(rpc::ServerOptions{.party = self,
                                                   .listen = addresses.at(self),
                                                   .credentials = options.credentials,
                                                   .parties = options.parties,
                                                   .client_trust = authority.certificate,
                                                   .methods = {meshes_.emplace_back(options).method()}});
    }
    for (rpc::Mesh& mesh : meshes_) {
      if (const std::optional<Error> problem = mesh.await_peers(std::chrono::minutes(1)))
        throw Error(*problem);
    }
  }

  rpc::Mesh& mesh(std::size_t party) { return meshes_.at(party); }

 private:
  std::deque<rpc::Mesh> meshes_;
  std::array<std::optional<rpc::Server>, kParties> servers_;
};

}  // namespace tercet
