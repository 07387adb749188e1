#include "core/block_pool.h"

#include <algorithm>
#include <bit>

#include "core/portable.h"

#ifdef TERCET_ASAN
#include <sanitizer/asan_interface.h>
#endif

namespace tercet {
namespace {

/// Has AddressSanitizer report any access past the first `usable` bytes of a block.
void fence([[maybe_unused]] void* block, [[maybe_unused]] std::size_t size,
           [[maybe_unused]] std::size_t usable) {
#ifdef TERCET_ASAN
  __asan_poison_memory_region(block, size);
  __asan_unpoison_memory_region(block, usable);
#endif
}

}  // namespace

BlockPool::~BlockPool() {
  trim();
}

void BlockPool::trim() {
  const std::lock_guard lock(mutex_);
  release_beyond(0);
}

std::shared_ptr<std::byte> BlockPool::take(std::size_t bytes) {
  // Eight sizes an octave, so that a block fits later requests and wastes an eighth at most.
  const std::size_t size =
      round_up(std::max<std::size_t>(bytes, 1), std::max<std::size_t>(256, std::bit_floor(bytes) / 8));
  void* block = nullptr;
  {
    const std::lock_guard lock(mutex_);
    if (std::vector<void*>& blocks = idle_[size]; !blocks.empty()) {
      block = blocks.back();
      blocks.pop_back();
      idle_bytes_ -= size;
    }
  }
  try {
    if (block == nullptr) block = source_.allocate(size);
  } catch (const std::exception&) {  // Idle blocks of other sizes may be what fills the memory.
    trim();
    block = source_.allocate(size);
  }
  fence(block, size, bytes);
  gauge_.add(size);
  return {static_cast<std::byte*>(block),
          [pool = shared_from_this(), size](std::byte* used) { pool->give_back(used, size); }};
}

void BlockPool::give_back(void* block, std::size_t size) {
  fence(block, size, 0);
  gauge_.remove(size);
  const std::lock_guard lock(mutex_);
  idle_[size].push_back(block);
  idle_bytes_ += size;
  release_beyond(source_.idle_limit);
}

/// The largest first. The caller holds the lock.
void BlockPool::release_beyond(std::size_t limit) {
  for (auto sized = idle_.rbegin(); idle_bytes_ > limit; ++sized) {
    for (auto& [size, blocks] = *sized; !blocks.empty() && idle_bytes_ > limit; blocks.pop_back()) {
      source_.release(blocks.back());
      idle_bytes_ -= size;
    }
  }
}

}  // namespace tercet
