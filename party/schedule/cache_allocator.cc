#include "party/schedule/cache_allocator.h"

#include <algorithm>

#include "core/error.h"
#include "core/portable.h"
#include "core/secret.h"

namespace tercet::schedule {
namespace {

/// For how long in all a request may stand still on a reservation that another client waits for.
constexpr std::chrono::seconds kStallAllowance(2);

/// For how long at a stretch one may that would start over. Two that are read slowly must not unseat each
/// other for ever.
constexpr std::chrono::seconds kLongStallAllowance(10);

std::uint64_t weight_of(std::uint64_t bytes, const Limits& limits) {
  return std::max(bytes, limits.cache_bytes / std::max<std::uint64_t>(1, limits.sequences));
}

}  // namespace

struct CacheAllocator::Account {
  std::shared_ptr<const void> model;
  std::uint64_t page_bytes = 0;
  BatchId batch{};
  bool open = true;
  std::uint64_t reservations = 0;
  std::uint64_t pages = 0;
  std::uint64_t peak_pages = 0;
};

CacheAllocator::Reservation::Reservation(CacheAllocator& allocator, Need need,
                                         const std::function<void()>& check)
    : allocator_(allocator), need_(std::move(need)) {
  constexpr std::uint64_t kMebibyte = 1 << 20;
  const std::uint64_t most_pages = need_.limits.cache_bytes / need_.page_bytes;
  if (need_.pages > most_pages) {
    fail(ErrorKind::refused, "this request needs ", divide_up(need_.pages * need_.page_bytes, kMebibyte),
         " MiB of cache (", need_.pages, " pages), and the parties have ",
         need_.limits.cache_bytes / kMebibyte,
         " MiB. Use fewer tokens, or raise cache_mib under [limits] in each party.toml.");
  }

  std::unique_lock lock(allocator_.mutex_);
  const auto leave_line = [&] {
    allocator_.line_.remove(&need_);
    allocator_.changed_.notify_all();
  };
  allocator_.line_.push_back(&need_);
  for (;;) {
    if (allocator_.has_turn(need_)) {
      if (allocator_.fits(need_)) break;
      if (Reservation* other = allocator_.to_unseat(need_)) other->must_give_way_ = true;
    }
    allocator_.changed_.wait_for(lock, std::chrono::milliseconds(100));
    lock.unlock();
    try {
      check();
    } catch (...) {
      lock.lock();
      leave_line();
      throw;
    }
    lock.lock();
  }
  leave_line();
  std::ranges::stable_partition(allocator_.line_,
                                [&](const Need* each) { return each->client != need_.client; });

  account_ = allocator_.open_account(need_);
  if (!account_) {
    account_ = std::make_shared<Account>(Account{need_.model, need_.page_bytes});
    random_bytes(std::as_writable_bytes(std::span(account_->batch)));
    allocator_.accounts_.remove_if([](const auto& each) { return each.expired(); });
    allocator_.accounts_.push_back(account_);
  }
  ++account_->reservations;
  account_->pages += need_.pages;
  account_->peak_pages = std::max(account_->peak_pages, account_->pages);
  place_ = {account_->batch, most_pages, allocator_.next_sequence_++, need_.limits.pace};
  allocator_.reservations_.push_front(this);
}

CacheAllocator::Reservation::~Reservation() {
  const std::lock_guard lock(allocator_.mutex_);
  allocator_.reservations_.remove(this);
  --account_->reservations;
  account_->pages -= need_.pages;
  account_.reset();
  allocator_.changed_.notify_all();
}

/// A pause that ends within one step counts for nothing, however long others make that step.
void CacheAllocator::Reservation::note(const Standing& standing, Clock::time_point now) {
  const std::lock_guard lock(allocator_.mutex_);
  if (standing_.is_stalled && standing.is_stalled) stalled_ += now - noted_;
  if (standing.would_start_over && !standing.is_stalled) stalled_ = {};
  standing_ = standing;
  noted_ = now;
}

std::shared_ptr<CacheAllocator::Account> CacheAllocator::open_account(const Need& need) const {
  for (const auto& each : accounts_) {
    std::shared_ptr<Account> account = each.lock();
    if (account && account->open && account->model == need.model) return account;
  }
  return nullptr;
}

bool CacheAllocator::finds_batch_full(const Need& need) const {
  const std::shared_ptr<Account> account = open_account(need);
  return account && account->reservations >= need.limits.sequences;
}

/// A batch's peak is free for its own model's requests. From those of others, its reservations keep all of
/// it.
std::uint64_t CacheAllocator::weight(const Reservation& reservation, const Need& waiting) {
  const Account& account = *reservation.account_;
  const std::uint64_t pages = account.model == waiting.model
                                  ? reservation.need_.pages
                                  : reservation.need_.pages * account.peak_pages / account.pages;
  return weight_of(pages * account.page_bytes, waiting.limits);
}

std::uint64_t CacheAllocator::share(const std::string& client, const Need& waiting) const {
  std::uint64_t sum = 0;
  for (const Reservation* reservation : reservations_)
    sum += reservation->need_.client == client ? weight(*reservation, waiting) : 0;
  return sum;
}

/// A request that waits only for a place in a full batch holds up none of another model.
bool CacheAllocator::has_turn(const Need& need) const {
  const bool is_full = finds_batch_full(need);
  const std::uint64_t own = share(need.client, need);
  bool is_earlier = true;
  return std::ranges::none_of(line_, [&](const Need* each) {
    if (each == &need) is_earlier = false;
    if (each == &need || (is_full ? each->model != need.model : finds_batch_full(*each))) return false;
    const std::uint64_t other = share(each->client, *each);
    return other < own || (other == own && is_earlier);
  });
}

/// Of another client's requests: one that stands still; or else the newest of the client with the greatest
/// share, if that client would still have as much as the one that waits. So the two cannot unseat each other
/// in turn. Only a client with over half of everything also gives way to any that has nothing, once its
/// request has got on.
CacheAllocator::Reservation* CacheAllocator::to_unseat(const Need& need) const {
  const std::shared_ptr<Account> full = finds_batch_full(need) ? open_account(need) : nullptr;
  const auto is_ending = [&](const std::weak_ptr<Account>& each) {
    const std::shared_ptr<Account> account = each.lock();
    return account && account->reservations == 0;
  };
  if (!full && std::ranges::any_of(accounts_, is_ending)) return nullptr;

  const std::uint64_t own = share(need.client, need);
  const std::uint64_t wanted = own + weight_of(need.pages * need.page_bytes, need.limits);
  Reservation* found = nullptr;
  std::pair<bool, std::uint64_t> worst;
  for (Reservation* reservation : reservations_) {
    if (full && reservation->account_ != full) continue;
    if (reservation->must_give_way_) return nullptr;
    if (reservation->need_.client == need.client) continue;
    const std::uint64_t held = share(reservation->need_.client, need);
    const auto allowance = reservation->standing_.would_start_over ? kLongStallAllowance : kStallAllowance;
    const bool stands_still = reservation->standing_.is_stalled && reservation->stalled_ > allowance;
    const bool has_more = held - weight(*reservation, need) >= wanted;
    const bool has_most =
        own == 0 && held > need.limits.cache_bytes / 2 && reservation->standing_.can_resume_cheaply;
    if ((stands_still || has_more || has_most) && std::pair(stands_still, held) > worst) {
      worst = {stands_still, held};
      found = reservation;
    }
  }
  return found;
}

bool CacheAllocator::fits(const Need& need) const {
  if (finds_batch_full(need)) return false;
  const std::shared_ptr<Account> own = open_account(need);
  std::uint64_t bytes =
      need.page_bytes * (own ? std::max(own->peak_pages, own->pages + need.pages) : need.pages);
  for (const auto& each : accounts_) {
    const std::shared_ptr<Account> account = each.lock();
    if (account && account != own) bytes += account->peak_pages * account->page_bytes;
  }
  return bytes <= need.limits.cache_bytes;
}

bool CacheAllocator::close_if_empty(Account& account) {
  const std::lock_guard lock(mutex_);
  if (account.reservations == 0) account.open = false;
  return account.reservations == 0;
}

void CacheAllocator::close(Account& account) {
  const std::lock_guard lock(mutex_);
  account.open = false;
  changed_.notify_all();
}

void CacheAllocator::release(std::shared_ptr<Account> account) {
  const std::lock_guard lock(mutex_);
  account.reset();
  changed_.notify_all();
}

std::size_t CacheAllocator::waiting() const {
  const std::lock_guard lock(mutex_);
  return line_.size();
}

}  // namespace tercet::schedule
