#pragma once

#include <cstddef>
#include <functional>
#include <future>
#include <vector>

#include "client/cancellation.h"
#include "client/generate/predecessors.h"

namespace tercet {

/// Calls `work(0)` on this thread, and `work(1)` to `work(count - 1)` on one each. Waits for them all, and
/// throws what the first of them threw. This thread's predecessors come before them all, and theirs become
/// its.
inline void run_together(std::size_t count, const std::function<void(std::size_t)>& work) {
  await_predecessors();
  Predecessors& own = *Predecessors::of_this_thread();
  std::vector<std::shared_ptr<Predecessors>> theirs;
  std::vector<std::future<void>> others;
  for (std::size_t index = 1; index < count; ++index) {
    theirs.push_back(std::make_shared<Predecessors>());
    others.push_back(
        std::async(std::launch::async, [&work, index, stop = Cancellable::token(), its = theirs.back()] {
          Predecessors::of_this_thread() = its;
          const Cancellable cancellable(stop);
          work(index);
        }));
  }
  others.insert(others.begin(), std::async(std::launch::deferred, work, 0));
  for (const std::future<void>& each : others) each.wait();
  for (const auto& its : theirs) own.add(*its);
  for (std::future<void>& each : others) each.get();
}

}  // namespace tercet
