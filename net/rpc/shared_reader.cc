#include "net/rpc/shared_reader.h"

#include <thread>

namespace tercet::rpc {
namespace {

using namespace std::chrono_literals;
using Result = PolledCall::Result;

/// The background thread looks this often whether sessions still read. So a message that no session is
/// waiting for can lie in the socket for twice as long.
constexpr auto kLookPeriod = 2ms;

}  // namespace

/// A thread's place among those that wait.
class SharedReader::Place {
 public:
  Place(SharedReader& shared, Wakeup& wakeup) : shared_(shared), wakeup_(wakeup) {
    const std::lock_guard lock(shared.mutex_);
    shared.waiting_.push_back(&wakeup);
    if (shared.reader_ == nullptr) shared.reader_ = &wakeup;
  }

  Place(const Place&) = delete;
  Place& operator=(const Place&) = delete;

  ~Place() {
    const std::lock_guard lock(shared_.mutex_);
    std::erase(shared_.waiting_, &wakeup_);
    if (shared_.reader_ == &wakeup_) shared_.pass_on();
  }

 private:
  SharedReader& shared_;
  Wakeup& wakeup_;
};

void SharedReader::pass_on() {
  Wakeup* next = waiting_.empty() ? nullptr : waiting_.front();
  reader_ = next;
  if (next != nullptr) next->signal();
}

void SharedReader::take(Result result, Pieces message) {
  if (result == Result::message && !deliver_(std::move(message))) call_->cancel();
  if (result != Result::ended) return;
  const std::lock_guard lock(mutex_);
  ended_ = true;
  ending_.notify_one();
}

void SharedReader::read_to_end() {
  std::unique_lock lock(mutex_);
  while (!ended_) {
    if (reader_ != nullptr || needed_.exchange(false)) {
      ending_.wait_for(lock, kLookPeriod);
      continue;
    }
    reader_ = &background_;
    for (bool wanted = false; !wanted && !ended_;) {
      lock.unlock();
      Pieces message;
      const Result result = call_->read(message, 1h);
      wanted = needed_;  // Which the session that gets this message has said already.
      take(result, std::move(message));
      lock.lock();
    }
    pass_on();
  }
}

void SharedReader::wait_once(Wakeup& wakeup, std::uint64_t seen, bool spins, Clock::time_point deadline) {
  if (reader_ == &wakeup && !ended_) {
    Pieces message;
    const Result result = spins ? call_->read(message, 0ms) : wakeup.read(seen, deadline, *call_, message);
    if (result != Result::nothing) return take(result, std::move(message));
  } else if (!spins) {
    wakeup.sleep(seen, deadline);
  }
  if (spins) std::this_thread::yield();  // The thread that brings the message may be waiting for this core.
}

bool SharedReader::await(Wakeup& wakeup, const Patience& patience, const std::function<bool()>& ready) {
  const Place place(*this, wakeup);
  // What has arrived already does not count as a need. If a peer runs ahead, the background thread had better
  // decrypt its messages while this one computes.
  std::uint64_t seen = wakeup.count();
  if (ready()) return true;
  if (reader_ == &wakeup && !ended_) {
    Pieces message;
    const Result result = call_->read(message, 0ms);
    take(result, std::move(message));
  }
  for (Clock::time_point now = Clock::now(); now < patience.end; now = Clock::now()) {
    if (const std::uint64_t count = wakeup.count(); count != seen) {
      seen = count;
      if (ready()) return true;
    }
    needed_.store(true, std::memory_order_relaxed);
    wait_once(wakeup, seen, now < patience.spin, patience.end);
  }
  return false;
}

}  // namespace tercet::rpc
