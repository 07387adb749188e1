#pragma once

#include <string_view>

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

/// What a party sends each peer in agree_on_keys(): a nonce and two digests.
inline constexpr std::size_t kHandshakeBytes = 96;

/// Derives fresh pair keys from a nonce of each holder. One round. Throws `cheating` unless both peers
/// were given the same `request`, and the same copy of the component of `input` that they have in common
/// with this party. A peer sees a digest only of what it should hold already.
PairKeys agree_on_keys(Peers& peers, std::string_view request, const ReplicatedShare& input);

}  // namespace tercet
