#include "client/trios/trio_health.h"

#include <algorithm>
#include <random>
#include <utility>

#include "client/cancellation.h"

namespace tercet {
namespace {

using namespace std::chrono_literals;

/// A trio that is serving is checked this often. One that is not is checked sooner at first.
constexpr TrioHealth::Clock::duration kLongestPause = 1s;
constexpr TrioHealth::Clock::duration kShortestPause = 50ms;

/// A trio that leaves a check unanswered for this long loses its turn to any other.
constexpr TrioHealth::Clock::duration kGrace = 1s;

constexpr TrioHealth::Clock::duration kTick = 25ms;

}  // namespace

TrioHealth::TrioHealth(std::size_t trios, Check check)
    : check_(std::move(check)), turns_(trios), entries_(trios) {
  // Processes that make one request each would otherwise all choose the same trio.
  const std::size_t first = std::random_device()();
  for (std::size_t trio = 0; trio < trios; ++trio) entries_[trio].turn = (first + trio) % trios;
}

std::optional<std::size_t> TrioHealth::pick(const TrioSet& among, const Wait& wait) {
  std::unique_lock lock(mutex_);
  const auto has_news = [&](std::size_t trio) { return entries_[trio].heard >= wait.news_since; };
  for (; Clock::now() < wait.at_most; changed_.wait_for(lock, kTick)) {
    Cancellable::check();
    for (const std::size_t trio : among) check_if_due(trio);
    const std::optional<std::size_t> best = likeliest(among);
    if (best && !entries_[*best].asked) {
      count(*best);
      return best;
    }
    if (!best && Clock::now() >= wait.until && std::ranges::all_of(among, has_news)) break;
  }
  return std::nullopt;
}

std::optional<std::size_t> TrioHealth::likeliest(const TrioSet& among) const {
  const auto load = [&](std::size_t trio) { return std::pair(entries_[trio].running, entries_[trio].turn); };
  std::optional<std::size_t> best;
  for (const std::size_t trio : among) {
    const Entry& entry = entries_[trio];
    if (entry.problem || (entry.asked && Clock::now() - *entry.asked > kGrace)) continue;
    if (!best || load(trio) < load(*best)) best = trio;
  }
  return best;
}

void TrioHealth::check_if_due(std::size_t trio) {
  Entry& entry = entries_[trio];
  if (entry.asked || Clock::now() < entry.heard + entry.pause) return;
  entry.checker = std::jthread([this, trio](const std::stop_token& stop) {
    std::optional<Error> problem;
    try {
      check_(trio, stop);
    } catch (const Error& error) {
      // Waiting cures no other kind, and the request itself will say what is wrong.
      if (error.kind() == ErrorKind::unavailable) problem = error;
    } catch (const std::exception& error) {
      problem = Error(ErrorKind::internal, error.what());
    }
    const std::lock_guard lock(mutex_);
    entries_[trio].asked.reset();
    note(trio, std::move(problem));
  });
  entry.asked = Clock::now();
}

void TrioHealth::note(std::size_t trio, std::optional<Error> problem) {
  Entry& entry = entries_[trio];
  entry.pause = problem && !entry.problem ? kShortestPause
                : problem                 ? std::min(2 * entry.pause, kLongestPause)
                                          : kLongestPause;
  if (!problem) entry.was_reported = false;
  entry.problem = std::move(problem);
  entry.heard = Clock::now();
  changed_.notify_all();
}

void TrioHealth::count(std::size_t trio) {
  ++entries_[trio].running;
  entries_[trio].turn = turns_++;
}

void TrioHealth::take(std::size_t trio) {
  const std::lock_guard lock(mutex_);
  count(trio);
}

void TrioHealth::release(std::size_t trio) {
  const std::lock_guard lock(mutex_);
  --entries_[trio].running;
}

bool TrioHealth::report(std::size_t trio, const Error& error) {
  const std::lock_guard lock(mutex_);
  note(trio, error);
  return !std::exchange(entries_[trio].was_reported, true);
}

std::optional<Error> TrioHealth::problem(std::size_t trio) const {
  const std::lock_guard lock(mutex_);
  return entries_[trio].problem;
}

}  // namespace tercet
