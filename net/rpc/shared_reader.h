#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "net/rpc/wakeup.h"

namespace tercet::rpc {

/// Decides which thread reads a call. A session's thread that waits for a message reads it by itself, and so
/// is not woken by another. It delivers whatever it finds, for any session, and leaves the call to the next
/// that waits. When sessions have not waited for a few milliseconds, a background thread reads.
class SharedReader {
 public:
  using Clock = Wakeup::Clock;

  /// Takes each message, in whichever thread has read it. Returns false to cancel the call, and never throws.
  using Deliver = std::function<bool(Pieces)>;

  SharedReader(std::shared_ptr<PolledCall> call, Deliver deliver)
      : call_(std::move(call)), deliver_(std::move(deliver)) {}

  /// For the background thread. Once this has returned, the call has ended and no other thread reads it.
  void read_to_end();

  void cancel() { call_->cancel(); }

  struct Patience {
    Clock::time_point spin;  ///< Until then the thread does not sleep.
    Clock::time_point end;
  };

  /// Waits until `ready()`, which is asked again after each signal to `wakeup`. False if patience ends first.
  bool await(Wakeup& wakeup, const Patience& patience, const std::function<bool()>& ready);

 private:
  class Place;

  void wait_once(Wakeup& wakeup, std::uint64_t seen, bool spins, Clock::time_point deadline);
  void take(PolledCall::Result result, Pieces message);
  void pass_on();

  const std::shared_ptr<PolledCall> call_;
  const Deliver deliver_;

  std::mutex mutex_;
  std::condition_variable ending_;
  std::vector<Wakeup*> waiting_;           ///< In order of arrival.
  std::atomic<Wakeup*> reader_ = nullptr;  ///< One of those, or `background_`. Changed under the lock.
  Wakeup background_;
  std::atomic<bool> needed_ = false;  ///< A session has had to wait since the background thread last looked.
  std::atomic<bool> ended_ = false;
};

}  // namespace tercet::rpc
