#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "client/cluster/wiring.h"
#include "tools/bench/link/link_shape.h"

namespace tercet {

/// Relays TCP connections on loopback at a link's rate and delay. Each direction between two parties, or
/// between the clients and a party, is one link, whose rate its connections share. Nothing is lost or
/// reordered, and a link holds little more than what is in flight. It sees only what TLS has encrypted.
class Shaper {
 public:
  /// Takes its ports at once. Until start_shaping(), it relays as fast as it can.
  explicit Shaper(const LinkShape& shape);
  ~Shaper();

  /// What `caller` dials to reach the parties that listen at `parties`, which are IPv4 addresses.
  Addresses detour(int caller, const Addresses& parties);

  void start_shaping();

  /// The bytes that each link has taken on so far.
  [[nodiscard]] std::vector<std::uint64_t> carried() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet
