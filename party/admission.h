#pragma once

#include <array>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "party/config.h"

namespace tercet {

/// Bounds the requests that a party holds, and gives them turns in order of arrival. Thread-safe.
///
/// Party 0 decides. It refuses at once, which ends the request at the others. They would admit different
/// requests of a burst, so where they have no room they first wait a moment for its refusals to make some.
/// Only party 0 makes requests wait for a turn, and with one queue the three cannot deadlock.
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

   private:
    Admission& admission_;
    const Queue queue_;
    const std::string client_;
  };

  /// For a request that computes. Its turn lasts no longer than this.
  class Ticket {
   public:
    explicit Ticket(Admission& admission) : admission_(admission) {}
    Ticket(const Ticket&) = delete;
    Ticket& operator=(const Ticket&) = delete;
    ~Ticket() { end_turn(); }

    void wait_for_turn(const Check& check);
    void end_turn();

   private:
    Admission& admission_;
  };

 private:
  using Clock = std::chrono::steady_clock;
  using Counts = std::array<int, 3>;  ///< By queue.

  struct Client {
    Counts held{};
    Clock::time_point paid_off;  ///< When its requests so far would end, were they spread out at its rate.
  };
  struct Refusal {
    const char* limit;
    std::string reason;
  };

  [[nodiscard]] std::optional<Refusal> refusal(Queue queue, const std::string& client) const;
  [[nodiscard]] Clock::duration price(Queue queue) const;

  const PartyLimits limits_;
  const Clock::duration patience_;
  const Clock::duration interval_;  ///< Between requests at a client's rate.
  const std::function<void(const char*)> on_refusal_;

  std::mutex mutex_;
  std::condition_variable freed_;
  std::condition_variable moved_;
  Counts held_{};
  std::map<std::string, Client> clients_;
  std::list<const Ticket*> line_;  ///< The first max_running have their turn.
};

}  // namespace tercet
