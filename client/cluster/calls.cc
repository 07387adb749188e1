#include "client/cluster/calls.h"

#include <thread>

#include "api/wire.h"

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

std::unique_ptr<rpc::Call> Connections::call(int party, const Method& method,
                                             const std::stop_token& stop) const {
  using std::chrono::milliseconds;
  std::optional<milliseconds> allowed;
  if (method.deadline.count() != 0) allowed = method.deadline;
  if (deadline) {
    // A little late, so that whoever sees the call expire finds the deadline passed.
    const milliseconds left =
        std::chrono::ceil<milliseconds>(*deadline - std::chrono::steady_clock::now()) + milliseconds(2);
    allowed = std::min(allowed.value_or(left), left);
  }
  return at(party).call(method.name, allowed, stop);
}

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

const ClientConfig& Dialer::config() const {
  const std::lock_guard lock(lines_->mutex);
  return lines_->configs.back();
}

Connections Dialer::dial() const {
  const ClientConfig& now = config();
  const auto to = [&](int party) { return rpc::Connection(now.parties.at(party), now.credentials); };
  return {{to(0), to(1), to(2)}, deadline_};
}

Connections Dialer::current() {
  const std::lock_guard lock(lines_->mutex);
  // A party that is no longer pinned may go on answering, so a failure cannot be waited for.
  if (const auto now = std::chrono::steady_clock::now(); now > lines_->read_at + std::chrono::seconds(1)) {
    lines_->read_at = now;
    if (reread()) lines_->connections.reset();
  }
  if (!lines_->connections) lines_->connections = dial();
  Connections connections = *lines_->connections;
  connections.deadline = deadline_;
  return connections;
}

bool Dialer::hang_up() {
  const std::lock_guard lock(lines_->mutex);
  lines_->connections.reset();
  return reread();
}

bool Dialer::reread() {
  std::optional<ClientConfig> newer = read_if_changed(config());
  if (newer) lines_->configs.push_back(std::move(*newer));
  return newer.has_value();
}

rpc::Call& Calls::call(int party) {
  std::unique_ptr<rpc::Call>& call = calls_.at(party);
  if (!call) call = connections_.call(party, method_, stop_.get_token());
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
    if (hears_all_)
      changed_.wait_for(lock, kHearing, [&] { return ended == kParties || stop_.stop_requested(); });
    lock.unlock();
    cancel();
  };
  {
    const std::jthread second(guarded, 1);
    const std::jthread third(guarded, 2);
    guarded(0);
  }
  const std::lock_guard lock(mutex_);
  if (failure_ && callers_.stop_requested() && !is_cheating(failure_)) throw Cancelled();
  if (failure_) std::rethrow_exception(failure_);
}

void Calls::cancel() {
  stop_.request_stop();
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
}

}  // namespace tercet
