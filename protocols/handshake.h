#pragma once

#include <array>
#include <string>

#include "core/digest.h"
#include "core/secret.h"
#include "net/peers.h"
#include "sharing/replicated.h"

namespace tercet {

/// The keys that a party has with the party before it and the party after it, counting modulo 3.
struct PairKeys {
  Key previous;
  Key next;
};

inline int next_party(int party) {
  return (party + 1) % kParties;
}

inline int previous_party(int party) {
  return (party + 2) % kParties;
}

/// Hashes each of a party's two components over any number of shares.
class ComponentHasher {
 public:
  ComponentHasher& add(const ReplicatedShare& share);
  std::array<Digest, 2> finish();

 private:
  std::array<Sha256, 2> hashes_;
};

/// What the parties must have in common before they compute.
struct Agenda {
  std::string request;              ///< All that decides which steps run.
  std::array<Digest, 2> weights{};  ///< From ComponentHasher.
  std::array<Digest, 2> input{};
};

/// What a party sends each peer in agree_on_keys(): a nonce and three digests.
inline constexpr std::size_t kHandshakeBytes = 128;

/// Derives fresh pair keys from a nonce of each holder. One round. Throws `cheating` unless both peers
/// have the same request, and the same copy of each component that they have in common with this party.
/// A peer sees a digest only of what it should hold already.
PairKeys agree_on_keys(Peers& peers, const Agenda& agenda);

}  // namespace tercet
