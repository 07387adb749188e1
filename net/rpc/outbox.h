#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <mutex>

#include "net/rpc/frame.h"

namespace tercet::rpc {

/// Up to this size, waking other threads for a frame costs more than they save.
inline constexpr std::size_t kSmallFrame = 64 << 10;

/// The way out to one peer: the connections ("lanes") that its Link has opened here, and a queue that feeds
/// them. A small frame is written at once, by the thread that sends it, to the express lane. One TLS
/// connection is bound by one core, so the frames of a large message take all the other lanes, each with its
/// own thread.
class Outbox {
 public:
  /// Serves a lane's control call, as link.proto describes it. Returns true if the lane broke, so that frames
  /// which send() accepted may never arrive.
  ///
  /// It is a call of its own because gRPC wakes a thread that reads a call whenever another writes to it.
  bool control(Stream& call, std::uint64_t lane, std::uint64_t instance, const Pieces& greeting);

  /// Writes `greeting` to a lane's other call, and then frames, until control() ends. `opened` is called when
  /// is_open() counts the lane. Throws `unavailable` if no such lane is waiting.
  void feed(Stream& call, std::uint64_t lane, bool express, const Pieces& greeting,
            const std::function<void()>& opened);

  /// From now on only this instance of the peer gets frames. Another may have lanes here too: one that has
  /// died unnoticed, or a copy that was started elsewhere.
  void address(std::uint64_t instance);

  /// Whether frames can be sent.
  [[nodiscard]] bool is_open() const;

  /// Sends a frame, split if it is large. Returns false unless is_open().
  bool send(Frame frame);

  /// Drops what is queued for a session.
  void forget(const std::string& session);

 private:
  struct Lane {
    std::uint64_t id = 0;
    std::uint64_t instance = 0;
    bool express = false;
    Stream* call = nullptr;  ///< Set while frames may be written.
    bool fed = false;        ///< It has been set.
    bool busy = false;       ///< Some thread is writing to the call, or has been woken to do so.
    std::condition_variable changed;
  };

  [[nodiscard]] bool serves(const Lane& lane, bool express) const;
  [[nodiscard]] std::size_t bulk_lanes() const;
  void enqueue(Frame frame, std::size_t lanes);
  void wake_writers(std::size_t count);
  Frame dequeue();
  void write_queued(Lane& lane, Stream& call);
  void write_now(Lane& lane, const Frame& frame, std::unique_lock<std::mutex>& lock);
  bool close(const std::shared_ptr<Lane>& lane, bool handed_over);

  mutable std::mutex mutex_;
  std::uint64_t instance_ = 0;
  std::list<std::shared_ptr<Lane>> lanes_;  ///< The newest first.
  std::list<std::deque<Frame>> queues_;     ///< One a session, never empty. They take turns.
};

}  // namespace tercet::rpc
