#include "protocols/handshake.h"

#include <openssl/crypto.h>

#include "core/digest.h"
#include "core/error.h"

namespace tercet {
namespace {

struct Greeting {
  Digest nonce{};
  Digest request{};
  Digest component{};

  Greeting() = default;
  Greeting(const Greeting&) = delete;
  Greeting& operator=(const Greeting&) = delete;
  ~Greeting() { OPENSSL_cleanse(nonce.data(), nonce.size()); }
};
static_assert(sizeof(Greeting) == kHandshakeBytes);

Digest digest_of(const Component& component, const Digest& nonce) {
  Sha256 hash;
  hash.add("tercet input component 1").add(nonce);
  if (component.seed) return hash.add("seed").add(component.seed->expose_secret()).finish();
  return hash.add("words").add(std::as_bytes(std::span(component.words))).finish();
}

}  // namespace

PairKeys agree_on_keys(Peers& peers, std::string_view request, const ReplicatedShare& input) {
  // Party i has its first component in common with party i − 1, and its second with party i + 1.
  const std::array<int, 2> others = {previous_party(peers.self()), next_party(peers.self())};
  std::array<Greeting, 2> own;
  for (std::size_t side = 0; side < 2; ++side) {
    random_bytes(own[side].nonce);
    own[side].request = Sha256().add(request).finish();
    own[side].component = digest_of(input[side], own[side].nonce);
    peers.send(others[side], SharedBytes::copy_of(std::as_bytes(std::span(&own[side], 1))), Phase::online);
  }

  const auto derive = [&](std::size_t side) {
    Greeting other;
    peers.receive(others[side], std::as_writable_bytes(std::span(&other, 1)));
    if (other.request != own[side].request) {
      fail(ErrorKind::cheating, "parties ", peers.self(), " and ", others[side],
           " were given different requests");
    }
    if (other.component != digest_of(input[side], other.nonce)) {
      fail(ErrorKind::cheating, "parties ", peers.self(), " and ", others[side],
           " were given inconsistent shares of the input");
    }
    const Greeting& earlier = side == 0 ? other : own[side];
    const Greeting& later = side == 0 ? own[side] : other;
    Digest bytes =
        Sha256().add("tercet pair key 1").add(earlier.nonce).add(later.nonce).add(other.request).finish();
    const Key key(bytes);
    OPENSSL_cleanse(bytes.data(), bytes.size());
    return key;
  };
  return {derive(0), derive(1)};
}

}  // namespace tercet
