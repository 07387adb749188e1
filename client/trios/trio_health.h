#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <thread>
#include <vector>

#include "tercet/error.h"

namespace tercet {

/// Some of a client's trios, by their places among its cluster files.
using TrioSet = std::vector<std::size_t>;

/// Which of a client's trios are serving, and how much of its work each has. All its requests share one check
/// of a trio at a time, and none is made while there is no request. Thread-safe.
class TrioHealth {
 public:
  using Clock = std::chrono::steady_clock;

  /// Throws `unavailable` unless the trio is serving, and ends soon after a stop.
  using Check = std::function<void(std::size_t trio, const std::stop_token& stop)>;

  /// How long pick() waits while no trio is known to serve.
  struct Wait {
    Clock::time_point until{};
    /// And then until there has been news of each trio since this time,
    Clock::time_point news_since = Clock::time_point::min();
    Clock::time_point at_most = Clock::time_point::max();  ///< but never beyond this.
  };

  TrioHealth(std::size_t trios, Check check);

  /// Takes the trio that has the least work, of those that are serving. It always waits a moment for one
  /// that was serving when last heard of.
  std::optional<std::size_t> pick(const TrioSet& among, const Wait& wait);

  /// Counts a request at a trio, whatever its health, until release().
  void take(std::size_t trio);
  void release(std::size_t trio);

  /// Keeps a trio from being picked until it has passed a check. Returns whether that is news.
  bool report(std::size_t trio, const Error& error);

  [[nodiscard]] std::optional<Error> problem(std::size_t trio) const;

 private:
  struct Entry {
    std::optional<Error> problem;
    Clock::time_point heard = Clock::time_point::min();
    Clock::duration pause{};                 ///< From then to the next check.
    std::optional<Clock::time_point> asked;  ///< When the check began, while there is one.
    bool was_reported = false;               ///< Since it last passed a check.
    int running = 0;
    std::size_t turn = 0;  ///< Breaks ties: the one that was taken longest ago goes first.
    std::jthread checker;
  };

  void check_if_due(std::size_t trio);
  void note(std::size_t trio, std::optional<Error> problem);
  void count(std::size_t trio);
  [[nodiscard]] std::optional<std::size_t> likeliest(const TrioSet& among) const;

  const Check check_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  std::size_t turns_;
  std::vector<Entry> entries_;  // Last, so that the checks end first.
};

}  // namespace tercet
