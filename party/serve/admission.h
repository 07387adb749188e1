#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>

#include "api/config/party_config.h"

namespace tercet {

/// Bounds the requests that a party holds, and shares its places and turns among clients. Thread-safe.
///
/// Party 0 decides. It refuses at once, which ends the request at the others. They would admit different
/// requests of a burst, so where they have no room they first wait a moment for its refusals to make some.
/// Only party 0 makes requests wait for a turn, and with one queue the three cannot deadlock.
///
/// One client may fill a queue. A newcomer whose client has at least two places fewer then displaces the
/// newest request of the client that has most, unless that has a turn. Only party 0 knows which have, so
/// the others just let such a newcomer in, up to twice their limit. A displaced request may be slow to leave,
/// and until it has it counts against its own client alone.
class Admission {
 public:
  /// Called now and then during a wait, which it ends by throwing.
  using Check = std::function<void()>;

  /// Each has max_requests of its own. The steps of `upkeep` do not count against a client's rate.
  enum class Queue { encoders, decoders, upkeep };

  /// `on_refusal` is told the key of the limit.
  Admission(int party, const PartyLimits& limits, std::function<void(const char*)> on_refusal);

  [[nodiscard]] int held();
  [[nodiscard]] int waiting_for_turns();

  class Ticket;

  /// A request's place, for as long as this lives.
  class Place {
   public:
    /// Throws `unavailable`, naming the limit, if the party is full or the client has had its share.
    Place(Admission& admission, Queue queue, std::string client, const Check& check);
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;
    ~Place();

    /// Takes a request that never began off the client's rate. Otherwise those that one party refuses would
    /// use up the rate at the others.
    void refund();

    [[nodiscard]] const std::string& client() const { return client_; }

    /// Says when the request must leave, with fail_displaced() if it has not begun.
    [[nodiscard]] std::stop_token displaced() const { return displaced_.get_token(); }

   private:
    friend Admission;
    friend Ticket;

    Admission& admission_;
    const Queue queue_;
    const std::string client_;
    std::stop_source displaced_;
    bool has_turn_ = false;
  };

  /// For a request that computes. Its turn lasts no longer than this.
  class Ticket {
   public:
    explicit Ticket(Place& place) : place_(place) {}
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket() { end_turn(); }

    /// A free turn goes to the client that has fewest, and to equals in rotation.
    void wait_for_turn(const Check& check);
    void end_turn();

   private:
    friend Admission;

    Place& place_;
  };

 private:
  using Clock = std::chrono::steady_clock;

  struct Refusal {
    const char* limit;
    std::string reason;
  };

  // With the lock held.
  [[nodiscard]] int kept(Queue queue, const std::string* client = nullptr) const;
  [[nodiscard]] Place* to_displace(Queue queue, const std::string& client) const;
  [[nodiscard]] std::optional<Refusal> refusal(Queue queue, const std::string& client) const;
  void give_turns();

  [[nodiscard]] Clock::duration price(Queue queue) const;

  const PartyLimits limits_;
  const bool leads_;
  const Clock::duration interval_;  ///< Between requests at a client's rate.
  const std::function<void(const char*)> on_refusal_;

  std::mutex mutex_;
  std::condition_variable freed_;
  std::condition_variable moved_;
  std::list<Place*> places_;  ///< The newest first.
  std::list<Ticket*> running_;
  std::list<Ticket*> line_;

  /// By client: when its requests so far would end, were they spread out at its rate.
  std::map<std::string, Clock::time_point> paid_off_;
};

/// Throws the refusal for overload with which a displaced request ends.
[[noreturn]] void fail_displaced();

}  // namespace tercet
