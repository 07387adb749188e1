#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "core/memory_gauge.h"

namespace tercet {

/// Recycles blocks of memory, as fresh pages (and pinned ones above all) cost more than the work
/// done on them. Thread-safe. Create it with std::make_shared: its blocks keep it alive.
class BlockPool : public std::enable_shared_from_this<BlockPool> {
 public:
  struct Source {
    std::function<void*(std::size_t bytes)> allocate;  ///< Throws on failure.
    std::function<void(void* block)> release;
    std::size_t idle_limit;  ///< The most bytes kept for reuse.
  };

  explicit BlockPool(Source source) : source_(std::move(source)) {}
  BlockPool(const BlockPool&) = delete;
  BlockPool& operator=(const BlockPool&) = delete;
  ~BlockPool();

  /// At least `bytes` bytes, with whatever they last held.
  std::shared_ptr<std::byte> take(std::size_t bytes);

  /// Releases the blocks that it keeps for reuse.
  void trim();

  /// Of the blocks in use.
  MemoryGauge& gauge() { return gauge_; }

 private:
  void give_back(void* block, std::size_t size);
  void release_beyond(std::size_t limit);

  Source source_;
  MemoryGauge gauge_;
  std::mutex mutex_;
  std::map<std::size_t, std::vector<void*>> idle_;  // By size. The last is the likeliest to be in a cache.
  std::size_t idle_bytes_ = 0;
};

}  // namespace tercet
