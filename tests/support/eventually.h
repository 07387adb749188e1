#pragma once

#include <chrono>
#include <functional>
#include <thread>

namespace tercet::test {

/// Waits up to a minute for `condition`.
inline bool eventually(const std::function<bool()>& condition) {
  const auto end = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  for (; !condition(); std::this_thread::sleep_for(std::chrono::milliseconds(20))) {
    if (std::chrono::steady_clock::now() > end) return false;
  }
  return true;
}

}  // namespace tercet::test
