#pragma once

#include <atomic>
#include <thread>

namespace tercet {

/// A party keeps freed memory for its next rounds, and so would hold the most that any mix of calls has ever
/// needed. This gives it back at the first pause after every few hundred calls, so that few pay to fault it
/// in.
class HeapTrimmer {
 public:
  /// `running` counts the calls in progress.
  explicit HeapTrimmer(const std::atomic<int>& running);

  void count_call() { ++calls_; }

 private:
  std::atomic<int> calls_ = 0;  // Since the last time.
  std::jthread thread_;
};

}  // namespace tercet
