#include "party/schedule/cache_ceiling.h"

#include "core/error.h"
#include "party/schedule/messages.h"

namespace tercet::schedule {

CacheCeiling::Peak::~Peak() {
  const std::lock_guard lock(ceiling_.mutex_);
  ceiling_.free_ += bytes_;
  ceiling_.freed_.notify_all();
}

void CacheCeiling::Peak::reach(std::uint64_t bytes, const std::function<void()>& check) {
  constexpr std::chrono::milliseconds kCheckPeriod(20);
  if (bytes <= bytes_) return;
  const auto until = std::chrono::steady_clock::now() + ceiling_.patience_;
  std::unique_lock lock(ceiling_.mutex_);
  while (!ceiling_.freed_.wait_for(lock, kCheckPeriod, [&] { return ceiling_.free_ >= bytes - bytes_; })) {
    if (std::chrono::steady_clock::now() > until)
      fail(ErrorKind::cheating, "the schedule of party ", kLeader,
           " takes more of the cache than cache_mib allows");
    lock.unlock();
    check();
    lock.lock();
  }
  ceiling_.free_ -= bytes - bytes_;
  bytes_ = bytes;
}

}  // namespace tercet::schedule
