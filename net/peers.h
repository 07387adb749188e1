#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <utility>

#include "net/channel.h"

namespace tercet {

/// Whether a message depends on the request's input, or only on its shape.
enum class Phase { online, offline };

/// What one party has sent, before any framing.
struct Traffic {
  std::uint64_t bytes = 0;
  std::uint64_t online_bytes = 0;
  std::uint32_t rounds = 0;  ///< The longest chain of one-way messages that ends at this party.
};

/// A channel with counters. Protocols talk through this alone.
class Peers {
 public:
  Peers(int self, Channel& channel) : self_(self), channel_(channel) {}

  [[nodiscard]] int self() const { return self_; }
  [[nodiscard]] const Traffic& traffic() const { return traffic_; }

  void send(int to, SharedBytes message, Phase phase) {
    traffic_.bytes += message.size;
    if (phase == Phase::online) traffic_.online_bytes += message.size;
    channel_.send(to, std::move(message), traffic_.rounds + 1);
  }

  void receive(int from, std::span<std::byte> message) {
    traffic_.rounds = std::max(traffic_.rounds, channel_.receive(from, message));
  }

  void bundle(const std::function<void()>& sends) { channel_.bundle(sends); }
  void throttle(int to) { channel_.throttle(to); }

 private:
  int self_;
  Channel& channel_;
  Traffic traffic_;
};

}  // namespace tercet
