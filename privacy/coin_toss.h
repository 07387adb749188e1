#pragma once

#include "protocols/handshake.h"
#include "protocols/protocol.h"

namespace tercet::privacy {

/// The keys to draw a release's noise from. A party that cheats could have chosen its nonces in the handshake
/// to get keys that it likes, so under aby3 the parties toss a coin and mix it in, which takes three rounds.
/// Throws `cheating` if a party goes back on its part of the coin.
PairKeys noise_keys(Peers& peers, const PairKeys& keys, Protocol protocol);

}  // namespace tercet::privacy
