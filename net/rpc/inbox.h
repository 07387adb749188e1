#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>

#include "net/channel.h"
#include "net/rpc/frame.h"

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

  /// Waits up to `time` for `ready(senders)`, which runs under the lock and may take frames out. Throws
  /// once the session has failed.
  template <class Ready>
  bool wait_for(std::chrono::milliseconds time, Ready ready) {
    std::unique_lock lock(mutex_);
    const auto over = [&] { return failure_ || ready(senders_); };
    const bool done = time.count() == 0 ? over() : changed_.wait_for(lock, time, over);
    if (failure_) throw Error(*failure_);
    return done;
  }

  /// Grows with every frame and failure.
  [[nodiscard]] std::uint64_t changes() const { return changes_; }

  /// Waits without sleeping until changes() is past `seen`. Returns false if `deadline` comes first.
  [[nodiscard]] bool spin(std::uint64_t seen, std::chrono::steady_clock::time_point deadline) const;

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<std::uint64_t> changes_ = 0;
  Senders senders_;
  std::optional<Error> failure_;
};

}  // namespace tercet::rpc
