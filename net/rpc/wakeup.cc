#include "net/rpc/wakeup.h"

#include <utility>

namespace tercet::rpc {

void Wakeup::signal() {
  {
    const std::lock_guard lock(mutex_);
    ++count_;
    if (PolledCall* call = std::exchange(reading_, nullptr)) call->interrupt();
  }
  signalled_.notify_one();
}

void Wakeup::sleep(std::uint64_t seen, Clock::time_point deadline) {
  std::unique_lock lock(mutex_);
  signalled_.wait_until(lock, deadline, [&] { return count_ != seen; });
}

PolledCall::Result Wakeup::read(std::uint64_t seen, Clock::time_point deadline, PolledCall& call,
                                Pieces& message) {
  std::unique_lock lock(mutex_);
  if (count_ != seen) return PolledCall::Result::nothing;
  reading_ = &call;
  lock.unlock();
  const auto patience = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  const PolledCall::Result result = call.read(message, patience);
  lock.lock();
  reading_ = nullptr;
  return result;
}

}  // namespace tercet::rpc
