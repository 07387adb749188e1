#include "client/cluster/calls.h"

#include <thread>

namespace tercet {

Connections Dialer::dial() const {
  const auto to = [&](int party) { return rpc::Connection(config_.parties.at(party), config_.credentials); };
  return {to(0), to(1), to(2)};
}

Connections Dialer::current() {
  const std::lock_guard lock(mutex_);
  if (!connections_) connections_ = dial();
  return *connections_;
}

void Dialer::hang_up() {
  const std::lock_guard lock(mutex_);
  connections_.reset();
}

rpc::Call& Calls::call(int party) {
  std::unique_lock lock(mutex_);
  std::unique_ptr<rpc::Call>& call = calls_.at(party);
  if (!call) {
    call = connections_.at(party).call(method_);
    if (cancelled_) call->cancel();
  }
  return *call;
}

void Calls::each(const std::function<void(int, rpc::Call&)>& step) {
  const auto guarded = [&](int party) {
    try {
      step(party, call(party));
    } catch (...) {
      {
        const std::lock_guard lock(mutex_);
        if (!failure_) failure_ = std::current_exception();
      }
      cancel();
    }
  };
  {
    const std::jthread second(guarded, 1);
    const std::jthread third(guarded, 2);
    guarded(0);
  }
  const std::lock_guard lock(mutex_);
  if (failure_) std::rethrow_exception(failure_);
}

void Calls::cancel() {
  const std::lock_guard lock(mutex_);
  cancelled_ = true;
  for (const auto& call : calls_) {
    if (call) call->cancel();
  }
}

}  // namespace tercet
