#pragma once

#include <atomic>
#include <thread>

#include "core/gpu_card.h"

namespace tercet {

/// A party keeps freed memory for its next rounds, and so would hold the most that any mix of calls has ever
/// needed. This gives it back whenever the party is idle, and now and then while it is not.
class HeapTrimmer {
 public:
  /// `running` counts the calls in progress.
  HeapTrimmer(const std::atomic<int>& running, const Devices& devices);

  void count_call() { ++calls_; }

 private:
  std::atomic<unsigned> calls_ = 0;
  std::jthread thread_;
};

}  // namespace tercet
