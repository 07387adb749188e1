#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "core/bytes.h"

namespace tercet {

inline constexpr int kParties = 3;

/// One party's ordered, private links to the other two, for one session, used by one thread. Every call
/// throws once the session has failed, and none waits for ever.
class Channel {
 public:
  virtual ~Channel() = default;

  /// Queues a message and returns at once. `round` travels with it.
  virtual void send(int to, SharedBytes message, std::uint32_t round) = 0;

  /// Runs `sends`, which must only call send(). Their small messages may then travel as one.
  virtual void bundle(const std::function<void()>& sends) { sends(); }

  /// Waits for the next message from `from`, and returns its round. Throws `cheating` unless it fills
  /// `message` exactly.
  virtual std::uint32_t receive(int from, std::span<std::byte> message) = 0;

  /// Waits while `to` has more than a fixed backlog of this party's messages still to receive. A party
  /// that runs ahead calls this, so that memory stays bounded at both ends.
  virtual void throttle(int to) = 0;
};

}  // namespace tercet
