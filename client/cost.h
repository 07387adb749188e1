#pragma once

#include <chrono>

#include "client/generate/predecessors.h"
#include "net/peers.h"
#include "tercet/client.h"

namespace tercet {

class Stopwatch {
 public:
  /// Since this object was made.
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point start_ = Clock::now();
};

/// Counts a request that followed those in `cost`.
inline void add_request(sdk::Cost& cost, const Traffic& traffic) {
  cost.bytes += traffic.bytes;
  cost.online_bytes += traffic.online_bytes;
  cost.rounds += traffic.rounds;
  ++cost.requests;
}

/// Requests without bytes: the parties withheld their figures, or there are no parties. A sum with such a
/// part has none either.
inline bool lacks_traffic(const sdk::Cost& cost) {
  return cost.requests > 0 && cost.bytes == 0;
}

inline void clear_traffic(sdk::Cost& cost) {
  cost = {.seconds = cost.seconds, .requests = cost.requests, .steps = cost.steps};
}

/// Waits until the parties are done with this thread's replies, and counts what that took. A failure there is
/// thrown like any other, or a party could cause one to learn from the sequel whether the text had ended.
inline void add_padding(sdk::Cost& cost) {
  const Padding padding = await_predecessors();
  if (padding.failure) std::rethrow_exception(padding.failure);
  cost.steps += padding.steps;
  if (!padding.is_known || lacks_traffic(cost)) return clear_traffic(cost);
  cost.bytes += padding.traffic.bytes;
  cost.online_bytes += padding.traffic.online_bytes;
  cost.rounds += padding.traffic.rounds;
}

/// Counts a call that followed those in `cost`.
inline void add_cost(sdk::Cost& cost, const sdk::Cost& more) {
  const bool is_known = !lacks_traffic(cost) && !lacks_traffic(more);
  cost.seconds += more.seconds;
  cost.bytes += more.bytes;
  cost.online_bytes += more.online_bytes;
  cost.rounds += more.rounds;
  cost.requests += more.requests;
  cost.steps += more.steps;
  if (!is_known) clear_traffic(cost);
}

}  // namespace tercet
