#include "core/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "core/machine.h"
#include "core/portable.h"

namespace tercet {
namespace {

/// With cores to spare, a caller stays awake this long for the last pieces, which end sooner than it would
/// wake.
constexpr std::size_t kThreadsToSpin = 8;
constexpr std::chrono::microseconds kSpinTime(50);

/// One call of for_each(). Threads take its pieces without a lock.
struct Job {
  const ThreadPool::Body& body;
  std::size_t count;
  std::size_t grain;
  std::atomic<std::size_t> next = 0;
  std::atomic_flag failed;
  std::exception_ptr error;

  void run_pieces() {
    for (std::size_t begin = 0; (begin = next.fetch_add(grain)) < count;) {
      try {
        body(begin, std::min(count, begin + grain));
      } catch (...) {
        if (!failed.test_and_set()) error = std::current_exception();
      }
    }
  }
};

/// Where a caller offers its job. It withdraws the job, and waits for the visitors to leave, before the job
/// ends.
struct alignas(64) Slot {
  std::atomic_flag taken;
  std::atomic<Job*> job = nullptr;
  std::atomic<int> visitors = 0;
};

/// Lets threads sleep until some atomics change. Whoever changes them takes a lock only if someone sleeps.
class Signal {
 public:
  template <class Ready>
  void await(const Ready& ready) {
    if (ready()) return;
    std::unique_lock lock(mutex_);
    ++sleepers_;
    changed_.wait(lock, ready);
    --sleepers_;
  }

  void wake(std::size_t most) {
    const std::size_t sleepers = sleepers_;
    if (sleepers == 0) return;
    { const std::lock_guard lock(mutex_); }  // Whoever found that nothing was ready is now asleep.
    if (most >= sleepers) return changed_.notify_all();
    for (std::size_t i = 0; i < most; ++i) changed_.notify_one();
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::atomic<std::size_t> sleepers_ = 0;
};

}  // namespace

class ThreadPool::Workers {
 public:
  explicit Workers(std::size_t count) : slots_(count + 1) {
    for (std::size_t i = 0; i < count; ++i) threads_.emplace_back([this] { work(); });
  }

  ~Workers() {
    stopping_ = true;
    ++offers_;
    offered_.wake(SIZE_MAX);
    for (std::thread& thread : threads_) thread.join();
  }

  [[nodiscard]] std::size_t size() const { return threads_.size(); }

  void run(Job& job) {
    const auto slot = std::ranges::find_if(slots_, [](Slot& each) { return !each.taken.test_and_set(); });
    if (slot == slots_.end()) return job.run_pieces();  // Each core has a job of its own.
    slot->job = &job;
    ++offers_;
    offered_.wake(divide_up(job.count, job.grain) - 1);
    job.run_pieces();
    slot->job = nullptr;
    const auto all_left = [&] { return slot->visitors == 0; };
    if (size() + 1 >= kThreadsToSpin) {
      const auto until = std::chrono::steady_clock::now() + kSpinTime;
      while (!all_left() && std::chrono::steady_clock::now() < until) std::this_thread::yield();
    }
    left_.await(all_left);
    slot->taken.clear();
  }

 private:
  void work() {
    for (std::uint64_t seen = 0; !stopping_;) {
      offered_.await([&] { return offers_ != seen; });
      seen = offers_;
      for (Slot& slot : slots_) {
        if (slot.job == nullptr) continue;
        ++slot.visitors;
        if (Job* job = slot.job) job->run_pieces();
        if (--slot.visitors == 0) left_.wake(SIZE_MAX);
      }
    }
  }

  std::vector<Slot> slots_;
  std::atomic<std::uint64_t> offers_ = 0;
  std::atomic<bool> stopping_ = false;
  Signal offered_;
  Signal left_;
  std::vector<std::thread> threads_;
};

ThreadPool::ThreadPool() : ThreadPool(usable_cores()) {}

ThreadPool::ThreadPool(std::size_t threads)
    : workers_(std::make_unique<Workers>(std::max<std::size_t>(threads, 1) - 1)) {}

ThreadPool::~ThreadPool() = default;

std::size_t ThreadPool::size() const {
  return workers_->size() + 1;
}

void ThreadPool::for_each(std::size_t count, std::size_t grain, const Body& body) {
  if (count <= grain) {
    if (count > 0) body(0, count);
    return;
  }
  Job job{body, count, grain};
  workers_->run(job);
  if (job.error) std::rethrow_exception(job.error);
}

}  // namespace tercet
