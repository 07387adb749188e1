#pragma once

#include <condition_variable>
#include <cstddef>
#include <deque>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace tercet {

/// Threads that sleep when idle, since parties often share a machine and wait on one another.
class ThreadPool {
 public:
  /// One thread for each core that this process may use, counting the caller's.
  ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;
  ~ThreadPool();

  /// Its threads, counting the caller's.
  [[nodiscard]] std::size_t size() const { return threads_.size() + 1; }

  using Body = std::function<void(std::size_t begin, std::size_t end)>;

  /// Covers [0, count) in pieces of `grain`, and rethrows the first exception. Several threads may call
  /// at once.
  void for_each(std::size_t count, std::size_t grain, const Body& body);

 private:
  struct Job;

  void run_piece(Job& job, std::unique_lock<std::mutex>& lock);

  std::mutex mutex_;
  std::condition_variable work_;
  std::deque<Job*> jobs_;  // Those with pieces not yet taken.
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace tercet
