#pragma once

#include <atomic>
#include <condition_variable>
#include <mutex>

#include "net/rpc/polled_call.h"

namespace tercet::rpc {

/// Tells one thread that something has changed, whether it spins, sleeps or waits for a socket. The thread
/// takes count(), looks at the thing, and then waits for the count to differ from what it has `seen`.
class Wakeup {
 public:
  using Clock = std::chrono::steady_clock;

  [[nodiscard]] std::uint64_t count() const { return count_; }
  void signal();

  void sleep(std::uint64_t seen, Clock::time_point deadline);

  /// As call.read(), which a signal interrupts.
  PolledCall::Result read(std::uint64_t seen, Clock::time_point deadline, PolledCall& call, Pieces& message);

 private:
  std::atomic<std::uint64_t> count_ = 0;
  std::mutex mutex_;
  std::condition_variable signalled_;
  PolledCall* reading_ = nullptr;
};

}  // namespace tercet::rpc
