#include "party/serve/heap_trimmer.h"

#include <malloc.h>

#include <condition_variable>
#include <mutex>

#include "core/memory_gauge.h"

namespace tercet {
namespace {

/// So that few requests pay to fault the memory in again.
constexpr std::chrono::seconds kPause(2);
constexpr int kMostPausesMissed = 15;

void trim(const Devices& devices) {
  for (const auto& device : devices) {
    // To trim a GPU is to wait for all its work.
    const auto* gauged = dynamic_cast<const GaugedDevice*>(device.get());
    if (gauged != nullptr && card_of(*device) == nullptr) gauged->trim();
  }
  malloc_trim(0);
}

}  // namespace

HeapTrimmer::HeapTrimmer(const std::atomic<int>& running, const Devices& devices)
    : thread_([this, &running, &devices](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any never;
        for (int missed = 0; !stop.stop_requested();) {
          const unsigned before = calls_;
          const bool was_idle = running == 0;
          never.wait_for(lock, stop, kPause, [] { return false; });
          const bool has_paused = was_idle && calls_ == before;
          if (!has_paused && ++missed < kMostPausesMissed) continue;
          missed = 0;
          trim(devices);
        }
      }) {}

}  // namespace tercet
