#pragma once

#include <array>
#include <map>
#include <mutex>
#include <optional>

#include "net/channel.h"
#include "net/rpc/frame.h"
#include "net/rpc/wakeup.h"

namespace tercet::rpc {

/// What the peers have sent for one session and it has not yet taken. put() never waits for the session, so
/// a stalled session holds up no other.
class Inbox {
 public:
  /// What a peer last said that it was waiting for. link.proto explains it.
  struct Wait {
    std::uint32_t on = kParties;
    std::uint64_t message = 0;
    std::uint64_t sent_here = 0;
    std::uint64_t sent_to_third = 0;
  };

  struct Sender {
    /// Data frames by message number and offset, which undoes any overtaking.
    std::map<std::pair<std::uint64_t, std::uint64_t>, Frame> data;
    std::size_t held = 0;  ///< The footprint of `data`.
    bool joined = false;
    std::uint64_t credit = 0;               ///< How many of our bytes it has taken.
    std::optional<std::uint64_t> messages;  ///< How many it sent in all, once it has finished.
    std::uint64_t frames = 0;               ///< Each is a sign of life.
    Wait wait;
    bool asks = false;  ///< It has said that it waits, and has had no sign of life since.
  };
  using Senders = std::array<Sender, kParties>;

  /// Returns how much is now held from that sender.
  std::size_t put(int from, Frame frame);

  /// Drops the data. Keeps the first error that it is given, and returns it.
  Error fail(const Error& error);

  /// Returns `look(senders)`, which runs under the lock and may take frames out. Throws once the session has
  /// failed.
  template <class Look>
  auto inspect(Look look) {
    const std::lock_guard lock(mutex_);
    if (failure_) throw Error(*failure_);
    return look(senders_);
  }

  /// Signalled for every frame from that sender, and for a failure.
  [[nodiscard]] Wakeup& wakeup(int from) { return wakeups_.at(from); }

 private:
  std::mutex mutex_;
  std::array<Wakeup, kParties> wakeups_;
  Senders senders_;
  std::optional<Error> failure_;
};

}  // namespace tercet::rpc
