#include "client/cluster/calls.h"

#include <thread>

#include "party/wire.h"

namespace tercet {
namespace {

/// How long a failure waits for the other parties' accounts of it.
constexpr std::chrono::seconds kHearing(3);

bool is_cheating(const std::exception_ptr& failure) try {
  std::rethrow_exception(failure);
} catch (const Error& error) {
  return error.kind() == ErrorKind::cheating;
} catch (...) {
  return false;
}

}  // namespace

void decode_reply(const rpc::Pieces& pieces, google::protobuf::MessageLite& reply) try {
  rpc::decode(pieces, reply);
} catch (const Error&) {
  fail(ErrorKind::cheating, "a party sent a malformed ", reply.GetTypeName());
}

Connections Dialer::live_connections() {
  return with_connections([](const Connections& connections) {
    ask_all<v1::StatusReply>(connections, kStatusMethod, std::array<v1::Empty, kParties>());
    return connections;
  });
}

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
  int ended = 0;
  const auto guarded = [&](int party) {
    std::exception_ptr failure;
    try {
      step(party, call(party));
    } catch (...) {
      failure = std::current_exception();
    }
    std::unique_lock lock(mutex_);
    ++ended;
    changed_.notify_all();
    if (!failure) return;
    if (!failure_ || (is_cheating(failure) && !is_cheating(failure_))) failure_ = failure;
    if (hears_all_) changed_.wait_for(lock, kHearing, [&] { return ended == kParties || cancelled_; });
    lock.unlock();
    cancel();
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
  changed_.notify_all();
  for (const auto& call : calls_) {
    if (call) call->cancel();
  }
}

}  // namespace tercet
