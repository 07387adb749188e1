#include "privacy/ledger/named_locks.h"

#include <algorithm>
#include <chrono>

#include "core/digest.h"
#include "core/error.h"

namespace tercet::privacy {
namespace {

constexpr std::chrono::milliseconds kCheckInterval{50};

Digest call_for(const std::string& name) {
  return Sha256().add("tercet turn 1").add(name).finish();
}

/// Returns `turns` once this party may queue.
NamedLocks& once_called(NamedLocks& locks, Peers& peers, const std::string& name) {
  if (peers.self() == 0) return locks;
  Digest call{};
  peers.receive(0, call);
  if (call != call_for(name)) {
    fail(ErrorKind::cheating, "parties 0 and ", peers.self(), " were asked to work on different things");
  }
  return locks;
}

}  // namespace

JointLock::JointLock(NamedLocks& locks, const std::string& name) : locks_(locks) {
  const std::lock_guard lock(locks_.mutex_);
  place_ = locks_.queue_.insert(locks_.queue_.end(), name);
}

JointLock::JointLock(NamedLocks& locks, const std::string& name, const std::function<void()>& check)
    : JointLock(locks, name) {
  const auto first = [&] { return std::find(locks_.queue_.begin(), place_, name) == place_; };
  std::unique_lock lock(locks_.mutex_);
  while (!locks_.changed_.wait_for(lock, kCheckInterval, first)) {
    lock.unlock();
    if (check) check();
    lock.lock();
  }
}

JointLock::JointLock(NamedLocks& locks, Peers& peers, const std::string& name,
                     const std::function<void()>& check)
    : JointLock(once_called(locks, peers, name), name, check) {
  if (peers.self() != 0) return;
  for (const int peer : {1, 2}) peers.send(peer, SharedBytes::copy_of(call_for(name)), Phase::online);
}

JointLock::~JointLock() {
  const std::lock_guard lock(locks_.mutex_);
  locks_.queue_.erase(place_);
  locks_.changed_.notify_all();
}

}  // namespace tercet::privacy
