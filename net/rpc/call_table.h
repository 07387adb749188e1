#pragma once

#include <atomic>
#include <functional>
#include <list>
#include <mutex>

#include "net/rpc/certificates.h"
#include "net/rpc/limits.h"

namespace tercet::rpc {

/// Bounds the time of an operation that blocks. Another thread asks whether it is overdue.
class Timer {
 public:
  using Clock = std::chrono::steady_clock;

  bool run(std::chrono::milliseconds patience, const auto& operation) {
    deadline_ = Clock::now() + patience;
    const bool result = operation();
    deadline_ = Clock::time_point::max();
    return result;
  }

  [[nodiscard]] bool overdue() const { return Clock::now() > deadline_.load(); }

 private:
  std::atomic<Clock::time_point> deadline_ = Clock::time_point::max();
};

/// A server's calls in progress. It caps their number, and cancels those that wait too long for the caller.
class CallTable {
 public:
  /// A call's place in the table, for as long as this lasts.
  class Place {
   public:
    Place(CallTable& table, const Identity& caller, std::function<void()> cancel);
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;
    ~Place();

    /// False if the caller, or all clients together, have too many calls.
    explicit operator bool() const { return given_; }

    Timer reading;
    Timer writing;

   private:
    friend class CallTable;
    CallTable& table_;
    const Identity& caller_;
    const std::function<void()> cancel_;
    bool given_ = false;
  };

  explicit CallTable(const ServerLimits& limits) : limits_(limits) {}

  void cancel_overdue();

 private:
  const ServerLimits limits_;
  std::mutex mutex_;
  std::list<const Place*> places_;
};

}  // namespace tercet::rpc
