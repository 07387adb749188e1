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
  using Dial = std::function<Connection()>;
  using Accepts = std::function<bool(const std::string& certificate)>;

  struct Events {
    std::function<void()> changed;           ///< problem() may have a new answer.
    std::function<void(const Error&)> lost;  ///< Frames that send() accepted may never arrive.
  };

  Link(Dial dial, int lanes, Events events);
  ~Link();

  /// Why some lane is down, if one is.
  [[nodiscard]] std::optional<LinkError> problem() const;

  /// Whether a lane has ever failed.
  [[nodiscard]] bool has_failed() const;

  /// Whether every lane that is up was shown this certificate.
  [[nodiscard]] bool reaches_only(const Identity& peer) const;

  /// Breaks the lanes that were shown a certificate which `accepts` refuses.
  void cut_unless(const Accepts& accepts);

  /// Takes no more frames, sends those that it has, and ends its lanes in a way that fails no session.
  void retire();
  [[nodiscard]] bool has_retired() const;

  /// Makes lanes that are down try again now.
  void hurry();

  /// Queues a frame, split over the lanes if it is large. Leaves it alone and returns false if a lane is
  /// down or the link has been retired.
  bool send(Frame& frame);

  /// Drops what is queued for a session.
  void forget(const std::string& session);

 private:
  struct Lane {
    Call* call = nullptr;  ///< Set from dialling to hanging up.
    bool up = false;
    bool busy = false;  ///< Some thread is writing to `call`.
    Identity peer;      ///< Of the call that is up.
  };

  void keep_up(Lane& lane, const std::stop_token& stop);
  bool attempt(Lane& lane, const std::stop_token& stop);
  void carry(Lane& lane, const Connection& connection);
  void drain_queue(Lane& lane);
  void write(Lane& lane, Frame frame, std::unique_lock<std::mutex>& lock);
  [[nodiscard]] bool all_up() const;

  const Dial dial_;
  const Events events_;

  mutable std::mutex mutex_;
  std::condition_variable work_;
  std::condition_variable retry_;
  std::vector<Lane> lanes_;
  std::list<std::deque<Frame>> queues_;  ///< One a session, never empty. They take turns.
  LinkError problem_;
  bool has_failed_ = false;
  std::uint64_t hurried_ = 0;
  bool stopping_ = false;
  bool retiring_ = false;
  std::size_t retired_lanes_ = 0;
  std::vector<std::jthread> keepers_;
};

}  // namespace tercet::rpc
