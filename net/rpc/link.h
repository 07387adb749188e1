#pragma once

#include <condition_variable>
#include <deque>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <thread>

#include "net/rpc/connection.h"
#include "net/rpc/frame.h"

namespace tercet::rpc {

/// The way out to one peer: several connections ("lanes") that are kept up, and a queue that feeds them.
/// One TLS connection is bound by one core, so the frames of a large message take all lanes at once.
class Link {
 public:
  struct Events {
    std::function<void()> changed;           ///< problem() may have a new answer.
    std::function<void(const Error&)> lost;  ///< Frames that send() accepted may never arrive.
  };

  Link(Endpoint peer, Credentials credentials, int lanes, Events events);
  ~Link();

  /// Why some lane is down, if one is.
  [[nodiscard]] std::optional<Error> problem() const;

  /// Makes lanes that are down try again now.
  void hurry();

  /// Queues a frame, split over the lanes if it is large. Drops it and returns false if a lane is down.
  bool send(Frame frame);

  /// Drops what is queued for a session.
  void forget(const std::string& session);

 private:
  struct Lane {
    Call* call = nullptr;  ///< Set from dialling to hanging up.
    bool up = false;
    bool busy = false;  ///< Some thread is writing to `call`.
  };

  void keep_up(Lane& lane);
  void carry(Lane& lane, Call& call);
  void drain_queue(Lane& lane);
  void write(Lane& lane, Frame frame, std::unique_lock<std::mutex>& lock);
  [[nodiscard]] bool all_up() const;

  const Endpoint peer_;
  const Credentials credentials_;
  const Events events_;

  mutable std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable retry_;
  std::vector<Lane> lanes_;
  std::list<std::deque<Frame>> queues_;  ///< One a session, never empty. They take turns.
  Error problem_;
  std::uint64_t hurried_ = 0;
  bool stopping_ = false;
  std::vector<std::jthread> keepers_;
};

}  // namespace tercet::rpc
