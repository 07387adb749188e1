#include "party/heap_trimmer.h"

#include <malloc.h>

#include <condition_variable>
#include <mutex>

namespace tercet {
namespace {

constexpr std::chrono::milliseconds kPause(300);
constexpr int kLeastCalls = 200;
constexpr int kMostCalls = 5000;  // For a party that never pauses.

}  // namespace

HeapTrimmer::HeapTrimmer(const std::atomic<int>& running)
    : thread_([this, &running](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any never;
        while (!stop.stop_requested()) {
          const int before = calls_;
          never.wait_for(lock, stop, kPause, [] { return false; });
          const bool has_paused = calls_ == before && running == 0;
          if (calls_ < (has_paused ? kLeastCalls : kMostCalls)) continue;
          calls_ = 0;
          malloc_trim(0);
        }
      }) {}

}  // namespace tercet
