#pragma once

#include <cstddef>
#include <functional>
#include <future>
#include <vector>

#include "client/cancellation.h"

namespace tercet {

/// Calls `work(0)` on this thread, and `work(1)` to `work(count - 1)` on one each. Waits for them all, and
/// throws what the first of them threw.
inline void run_together(std::size_t count, const std::function<void(std::size_t)>& work) {
  std::vector<std::future<void>> others;
  for (std::size_t index = 1; index < count; ++index) {
    others.push_back(std::async(std::launch::async, [&work, index, stop = Cancellable::token()] {
      const Cancellable cancellable(stop);
      work(index);
    }));
  }
  work(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace tercet
