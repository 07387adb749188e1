#pragma once

// Sessions of three actors in memory.

#include <array>
#include <functional>

#include "protocols/exact/scheme.h"
#include "tests/cheating/actor.h"

namespace tercet::test::cheating {

/// All that is random in a session, unless its play has a handshake.
struct Setting {
  Protocol protocol = Protocol::aby3;
  unsigned keys = 0;  ///< Also decides two of the three components of each secret.
  unsigned secrets = 0;
  int third_component = 0;
};

/// One party's side of a session.
class Seat {
 public:
  Seat(Peers& peers, Actor& actor, exact::Programs& programs, const Setting& setting);

  /// Made on first use, from `keys`.
  exact::Scheme& scheme();

  /// This party's components of `count` new secrets, which have `bits` bits with their sign.
  std::array<exact::Indices, 2> components(Kind kind, std::size_t count, int bits);

  exact::Number input(std::size_t count, int bits) {
    return scheme().input(components(Kind::input, count, bits));
  }
  void deliver(const exact::Number& x, int bits) { actor.release(scheme().deliver(x, bits, 0)); }

  Peers& peers;
  Actor& actor;
  const Protocol protocol;
  PairKeys keys;

 private:
  exact::Programs& programs_;
  Setting setting_;
  unsigned tensors_ = 0;
  std::unique_ptr<exact::Scheme> scheme_;
};

using Play = std::function<void(Seat&)>;
using Results = std::vector<exact::Integers>;

struct Trial {
  std::array<Conduct, kParties> parties;
  Results accepted;  ///< By a client, of those results that all three released.
  bool client_objects = false;
};

class Stage {
 public:
  [[nodiscard]] Device& device(int party) const { return actors_.at(party).device(); }

  /// Each party goes on for as long as it has messages to read, whoever else has stopped. So no verdict
  /// depends on which thread is faster.
  Trial run(const Play& play, const Setting& setting = {}, const Fault& fault = {});

 private:
  std::array<Actor, kParties> actors_ = {Actor(0), Actor(1), Actor(2)};
  exact::Programs programs_;
};

}  // namespace tercet::test::cheating
