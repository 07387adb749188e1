#pragma once

#include <chrono>
#include <functional>
#include <thread>

#include "core/error.h"

namespace tercet::test {

/// Waits up to `limit` for `condition`.
[[nodiscard]] inline bool eventually(const std::function<bool()>& condition,
                                     std::chrono::minutes limit = std::chrono::minutes(1)) {
  const auto end = std::chrono::steady_clock::now() + limit;
  for (; !condition(); std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    if (std::chrono::steady_clock::now() > end) return false;
  }
  return true;
}

/// The same where a test cannot go on without it. Throws if it never holds.
inline void wait_until(const std::function<bool()>& condition) {
  ensure(eventually(condition, std::chrono::minutes(3)), "what the test waited for never happened");
}

}  // namespace tercet::test
