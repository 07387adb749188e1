#include "party/schedule/kept_caches.h"

#include <algorithm>
#include <map>

#include "core/machine.h"

namespace tercet::schedule {
namespace {

constexpr std::chrono::milliseconds kSweepPeriod(250);

/// However small they are, so that no search for one is long.
constexpr std::size_t kMostCaches = 4096;

}  // namespace

KeptCaches::KeptCaches(Limits limits)
    : limits_(limits), sweeper_(std::bind_front(&KeptCaches::sweep, this)) {}

void KeptCaches::put(Origin origin, std::uint64_t bytes, const std::function<KeptCache()>& make) {
  std::unique_lock lock(mutex_);
  if (bytes == 0 || bytes > limits_.bytes || !make_room(origin, bytes)) return;
  const auto entry = entries_.insert(entries_.end(), {std::move(origin), bytes, Clock::now() + limits_.idle});
  changed_.notify_all();
  lock.unlock();
  try {
    KeptCache cache = make();
    lock.lock();
    entry->cache = std::move(cache);
  } catch (...) {
    // Only this cache is lost, as any may be. Its batch goes on.
    lock.lock();
    entries_.erase(entry);
  }
}

/// A newcomer counts for its client, so one that already has most displaces only its own. Caches take at most
/// half of the memory that the machine would have free without them.
bool KeptCaches::make_room(const Origin& origin, std::uint64_t bytes) {
  std::erase_if(entries_,
                [&](const Entry& each) { return each.cache && each.origin.request == origin.request; });
  const std::uint64_t most = std::min(limits_.bytes, (memory_for_tensors().free + total()) / 2);
  if (bytes > most) return false;
  while (total() + bytes > most || entries_.size() >= kMostCaches) {
    std::map<std::string_view, std::uint64_t> shares = {{origin.client, bytes}};
    for (const Entry& each : entries_) shares[each.origin.client] += each.bytes;
    const auto share = [&](const Entry& each) { return each.cache ? shares[each.origin.client] : 0; };
    const auto oldest = std::ranges::max_element(entries_, {}, share);
    if (!oldest->cache || share(*oldest) < shares[origin.client]) return false;
    entries_.erase(oldest);
  }
  return true;
}

std::optional<KeptCache> KeptCaches::take(const std::string& request,
                                          const std::shared_ptr<const void>& model) {
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(
      entries_, [&](const Entry& each) { return each.cache && each.origin.request == request; });
  if (found == entries_.end()) return std::nullopt;
  std::optional<KeptCache> cache;
  if (found->origin.model.lock() == model) cache = std::move(found->cache);
  entries_.erase(found);
  return cache;
}

std::uint64_t KeptCaches::bytes() const {
  const std::lock_guard lock(mutex_);
  return total();
}

std::uint64_t KeptCaches::total() const {
  std::uint64_t sum = 0;
  for (const Entry& each : entries_) sum += each.bytes;
  return sum;
}

void KeptCaches::sweep(const std::stop_token& stop) {
  std::unique_lock lock(mutex_);
  while (changed_.wait(lock, stop, [&] { return !entries_.empty(); }) && !stop.stop_requested()) {
    changed_.wait_for(lock, stop, kSweepPeriod, [] { return false; });
    std::erase_if(entries_, [now = Clock::now()](const Entry& each) {
      return each.cache && (each.expiry <= now || each.origin.model.expired());
    });
  }
}

}  // namespace tercet::schedule
