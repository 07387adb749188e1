#include "core/thread_pool.h"

#include <sched.h>

#include <algorithm>
#include <exception>

namespace tercet {

struct ThreadPool::Job {
  const Body& body;
  std::size_t count;
  std::size_t grain;
  std::size_t next = 0;
  int running = 0;
  std::exception_ptr error;
  std::condition_variable finished;
};

ThreadPool::ThreadPool() {
  cpu_set_t allowed;
  const int cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                        ? CPU_COUNT(&allowed)
                        : static_cast<int>(std::thread::hardware_concurrency());
  for (int i = 1; i < cores; ++i) {
    threads_.emplace_back([this] {
      std::unique_lock lock(mutex_);
      while (true) {
        work_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
        if (stopping_) return;
        run_piece(*jobs_.front(), lock);
      }
    });
  }
}

ThreadPool::~ThreadPool() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  work_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ThreadPool::for_each(std::size_t count, std::size_t grain, const Body& body) {
  if (count <= grain) {
    if (count > 0) body(0, count);
    return;
  }
  Job job{body, count, grain};
  std::unique_lock lock(mutex_);
  jobs_.push_back(&job);
  work_.notify_all();
  while (job.next < count) run_piece(job, lock);
  job.finished.wait(lock, [&] { return job.running == 0; });
  if (job.error) std::rethrow_exception(job.error);
}

void ThreadPool::run_piece(Job& job, std::unique_lock<std::mutex>& lock) {
  const std::size_t begin = job.next;
  const std::size_t end = job.next = std::min(job.count, begin + job.grain);
  if (end == job.count) std::erase(jobs_, &job);
  ++job.running;
  lock.unlock();
  std::exception_ptr error;
  try {
    job.body(begin, end);
  } catch (...) {
    error = std::current_exception();
  }
  lock.lock();
  if (!job.error) job.error = error;
  if (--job.running == 0) job.finished.notify_one();
}

}  // namespace tercet
