#pragma once

#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>

namespace tercet::schedule {

/// A party's own count of the cache that its batches hold. The leader decides what runs, and this keeps a
/// leader that cheats from taking more than the party allows. Thread-safe.
class CacheCeiling {
 public:
  /// An honest leader may hand on the room of a batch that has yet to end here. That takes under `patience`.
  explicit CacheCeiling(std::uint64_t bytes, std::chrono::milliseconds patience = std::chrono::minutes(1))
      : free_(bytes), patience_(patience) {}

  /// The most that one batch has held, since it keeps its pages until it ends.
  class Peak {
   public:
    explicit Peak(CacheCeiling& ceiling) : ceiling_(ceiling) {}
    Peak(const Peak&) = delete;
    Peak& operator=(const Peak&) = delete;
    ~Peak();

    /// Throws `cheating` if no room comes. Calls `check` now and then, which ends the wait by throwing.
    void reach(std::uint64_t bytes, const std::function<void()>& check);

   private:
    CacheCeiling& ceiling_;
    std::uint64_t bytes_ = 0;
  };

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  std::uint64_t free_;
  std::chrono::milliseconds patience_;
};

}  // namespace tercet::schedule
