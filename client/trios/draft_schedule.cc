#include "client/trios/draft_schedule.h"

#include <utility>

namespace tercet {

DraftSchedule::DraftSchedule(std::unique_ptr<Drafter> drafter, const Prompt& prompt)
    : drafter_(std::move(drafter)),
      thread_([this, prompt](const std::stop_token& stop) { work(stop, prompt); }) {}

std::vector<std::int32_t> DraftSchedule::draft(std::vector<std::int32_t> text,
                                               std::vector<std::uint32_t> draws, Clock::time_point due) {
  std::unique_lock lock(mutex_);
  job_ = {std::move(text), std::move(draws)};
  lock.unlock();
  posted_.notify_one();
  std::this_thread::sleep_until(due);
  lock.lock();
  job_.reset();
  ++step_;
  return std::exchange(proposed_, {});
}

void DraftSchedule::work(const std::stop_token& stop, const Prompt& prompt) try {
  drafter_->begin(prompt, stop);
  std::unique_lock lock(mutex_);
  while (posted_.wait(lock, stop, [&] { return job_.has_value(); })) {
    const Job job = std::exchange(job_, std::nullopt).value_or(Job{});
    const std::size_t step = step_;
    lock.unlock();
    drafter_->propose(job.text, job.draws, [&](std::int32_t id) {
      const std::lock_guard proposing(mutex_);
      if (step == step_) proposed_.push_back(id);
      return step == step_;
    });
    lock.lock();
  }
} catch (const std::exception&) {
  return;  // The reply goes on without drafts, since to end it here would show the parties where.
}

}  // namespace tercet
