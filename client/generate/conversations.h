#pragma once

#include <chrono>
#include <list>
#include <mutex>

#include "client/trios/held_cache.h"
#include "core/digest.h"
#include "tercet/client.h"

namespace tercet {

/// The conversations with one model whose caches the parties may have, found by their messages, so that a
/// caller needs no handle. Thread-safe.
class Conversations {
 public:
  /// For the turn that answers `messages`: the cache of the turn with the same `key` whose messages they go
  /// on from, or else a new one. A turn is gone on from only once.
  std::shared_ptr<HeldCache> go_on(std::string_view key, const std::vector<sdk::Message>& messages);

 private:
  using Clock = std::chrono::steady_clock;

  struct Turn {
    Digest messages;  ///< With the key.
    std::shared_ptr<HeldCache> cache;
    Clock::time_point time = Clock::now();
  };

  std::mutex mutex_;
  std::list<Turn> turns_;  ///< The newest first.
};

}  // namespace tercet
