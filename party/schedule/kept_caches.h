#pragma once

#include <chrono>
#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <optional>
#include <string>
#include <thread>

#include "runtime/generate/shared_decoder.h"

namespace tercet::schedule {

/// The caches of conversations between their turns, at one party. It may lose any of them at any time, and
/// tells no other party. Thread-safe.
class KeptCaches {
 public:
  using Clock = std::chrono::steady_clock;

  struct Limits {
    std::uint64_t bytes = 0;
    Clock::duration idle = std::chrono::minutes(10);
  };

  struct Origin {
    std::string request;              ///< Its id, which names the certificate of its call.
    std::string client;               ///< Whom limits are counted for.
    std::weak_ptr<const void> model;  ///< The cache goes soon after this does.
  };

  explicit KeptCaches(Limits limits);

  /// Calls `make`, unless `bytes` is 0 or there can be no room for them. To make room, the client that has
  /// most loses its oldest.
  void put(Origin origin, std::uint64_t bytes, const std::function<KeptCache()>& make);

  /// Removes the cache that `request` left, and gives it if it is of this very model.
  std::optional<KeptCache> take(const std::string& request, const std::shared_ptr<const void>& model);

  [[nodiscard]] std::uint64_t bytes() const;

 private:
  struct Entry {
    Origin origin;
    std::uint64_t bytes = 0;
    Clock::time_point expiry;
    std::optional<KeptCache> cache;  ///< Empty while it is being made.
  };

  bool make_room(const Origin& origin, std::uint64_t bytes);
  [[nodiscard]] std::uint64_t total() const;
  void sweep(const std::stop_token& stop);

  const Limits limits_;
  mutable std::mutex mutex_;
  std::condition_variable_any changed_;
  std::list<Entry> entries_;  ///< The oldest first.
  std::jthread sweeper_;
};

}  // namespace tercet::schedule
