#pragma once

#include <cstddef>
#include <functional>
#include <memory>

namespace tercet {

/// Threads that sleep when idle, since parties often share a machine and wait on one another.
class ThreadPool {
 public:
  /// One thread for each core that this process may use, counting the caller's.
  ThreadPool();
  explicit ThreadPool(std::size_t threads);
  ~ThreadPool();

  /// Its threads, counting the caller's.
  [[nodiscard]] std::size_t size() const;

  using Body = std::function<void(std::size_t begin, std::size_t end)>;

  /// Covers [0, count) in pieces of `grain`, and rethrows the first exception. Several threads may call
  /// at once, and so may a piece.
  void for_each(std::size_t count, std::size_t grain, const Body& body);

 private:
  class Workers;

  std::unique_ptr<Workers> workers_;
};

}  // namespace tercet
