#include "privacy/coin_toss.h"

#include "core/error.h"
#include "privacy/exchange.h"

namespace tercet::privacy {
namespace {

/// It names the party, so that none can copy another's.
Digest commitment(int party, const Digest& part) {
  return Sha256().add(concat("tercet coin toss 1 ", party)).add(part).finish();
}

}  // namespace

PairKeys noise_keys(Peers& peers, const PairKeys& keys, Protocol protocol) {
  if (!detects_cheating(protocol)) return keys;
  Digest own{};
  random_bytes(own);
  const std::array<Digest, kParties> commitments = announce(peers, commitment(peers.self(), own));
  const std::array<Digest, kParties> parts = announce(peers, own);
  for (int party = 0; party < kParties; ++party) {
    if (commitment(party, parts.at(party)) != commitments.at(party))
      fail(ErrorKind::cheating, "party ", party, " changed its part of the coin for the noise");
  }
  const Digest coin = Sha256().add(bytes_of(parts)).finish();
  if (announce(peers, coin) != std::array{coin, coin, coin})
    fail(ErrorKind::cheating, "the parties tossed different coins for the noise");
  const std::string purpose = "tercet tossed key 1 " + to_hex(coin);
  return {derive_key(purpose, keys.previous), derive_key(purpose, keys.next)};
}

}  // namespace tercet::privacy
