#pragma once

// Locks that the three parties take in one order.

#include <condition_variable>
#include <functional>
#include <list>
#include <mutex>
#include <string>

#include "net/peers.h"

namespace tercet::privacy {

/// One party's locks, one for each name. Thread-safe.
class NamedLocks {
 private:
  friend class JointLock;

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<std::string> queue_;  ///< The first of each name holds its lock.
};

/// Holds a lock, which callers get in order of arrival. `check`, if there is one, is called now and then
/// during the wait, which it ends by throwing.
class JointLock {
 public:
  /// At this party alone. Do not wait for a peer while holding it.
  JointLock(NamedLocks& locks, const std::string& name, const std::function<void()>& check);

  /// At all three, with one message from party 0, which it sends once it has its own lock. So whichever order
  /// calls arrive in, two of them never each hold a lock that the other waits for. Throws `cheating` if party
  /// 0 has another name.
  JointLock(NamedLocks& locks, Peers& peers, const std::string& name, const std::function<void()>& check);

  JointLock(const JointLock&) = delete;
  JointLock& operator=(const JointLock&) = delete;
  ~JointLock();

 private:
  /// Joins the queue. The other constructors delegate to it, so that the destructor runs if they throw.
  JointLock(NamedLocks& locks, const std::string& name);

  NamedLocks& locks_;
  std::list<std::string>::iterator place_;
};

}  // namespace tercet::privacy
