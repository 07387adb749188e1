#include "party/schedule/seating.h"

#include <algorithm>

#include "core/error.h"
#include "core/portable.h"
#include "core/secret.h"

namespace tercet::schedule {
namespace {

/// For how long in all a request may stand still on a seat that another client waits for.
constexpr std::chrono::seconds kStallAllowance(2);

/// For how long at a stretch one may that would start over. Two that are read slowly must not unseat each
/// other for ever.
constexpr std::chrono::seconds kLongStallAllowance(10);

std::uint64_t weight_of(std::uint64_t bytes, const Limits& limits) {
  return std::max(bytes, limits.cache_bytes / std::max<std::uint64_t>(1, limits.sequences));
}

}  // namespace

struct Seating::Account {
  std::shared_ptr<const void> model;
  std::uint64_t page_bytes = 0;
  BatchId batch{};
  bool open = true;
  std::uint64_t seats = 0;
  std::uint64_t pages = 0;
  std::uint64_t peak_pages = 0;
};

Seating::Seat::Seat(Seating& seating, Need need, const std::function<void()>& check)
    : seating_(seating), need_(std::move(need)) {
  constexpr std::uint64_t kMebibyte = 1 << 20;
  const std::uint64_t most_pages = need_.limits.cache_bytes / need_.page_bytes;
  if (need_.pages > most_pages) {
    fail(ErrorKind::refused, "this request needs ", divide_up(need_.pages * need_.page_bytes, kMebibyte),
         " MiB of cache (", need_.pages, " pages), and the parties have ",
         need_.limits.cache_bytes / kMebibyte,
         " MiB. Use fewer tokens, or raise cache_mib under [limits] in each party.toml.");
  }

  std::unique_lock lock(seating_.mutex_);
  const auto leave_line = [&] {
    seating_.line_.remove(&need_);
    seating_.changed_.notify_all();
  };
  seating_.line_.push_back(&need_);
  for (;;) {
    if (seating_.has_turn(need_)) {
      if (seating_.fits(need_)) break;
      if (Seat* other = seating_.to_unseat(need_)) other->must_give_way_ = true;
    }
    seating_.changed_.wait_for(lock, std::chrono::milliseconds(100));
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
  std::ranges::stable_partition(seating_.line_,
                                [&](const Need* each) { return each->client != need_.client; });

  account_ = seating_.open_account(need_);
  if (!account_) {
    account_ = std::make_shared<Account>(Account{need_.model, need_.page_bytes});
    random_bytes(std::as_writable_bytes(std::span(account_->batch)));
    seating_.accounts_.remove_if([](const auto& each) { return each.expired(); });
    seating_.accounts_.push_back(account_);
  }
  ++account_->seats;
  account_->pages += need_.pages;
  account_->peak_pages = std::max(account_->peak_pages, account_->pages);
  place_ = {account_->batch, most_pages, seating_.next_sequence_++, need_.limits.pace};
  seating_.seats_.push_front(this);
}

Seating::Seat::~Seat() {
  const std::lock_guard lock(seating_.mutex_);
  seating_.seats_.remove(this);
  --account_->seats;
  account_->pages -= need_.pages;
  account_.reset();
  seating_.changed_.notify_all();
}

/// A pause that ends within one step counts for nothing, however long others make that step.
void Seating::Seat::note(const Standing& standing, Clock::time_point now) {
  const std::lock_guard lock(seating_.mutex_);
  if (standing_.is_stalled && standing.is_stalled) stalled_ += now - noted_;
  if (standing.would_start_over && !standing.is_stalled) stalled_ = {};
  standing_ = standing;
  noted_ = now;
}

std::shared_ptr<Seating::Account> Seating::open_account(const Need& need) const {
  for (const auto& each : accounts_) {
    std::shared_ptr<Account> account = each.lock();
    if (account && account->open && account->model == need.model) return account;
  }
  return nullptr;
}

bool Seating::finds_batch_full(const Need& need) const {
  const std::shared_ptr<Account> account = open_account(need);
  return account && account->seats >= need.limits.sequences;
}

/// A batch's peak is free for its own model's requests. From those of others, its seats keep all of it.
std::uint64_t Seating::weight(const Seat& seat, const Need& waiting) {
  const Account& account = *seat.account_;
  const std::uint64_t pages = account.model == waiting.model
                                  ? seat.need_.pages
                                  : seat.need_.pages * account.peak_pages / account.pages;
  return weight_of(pages * account.page_bytes, waiting.limits);
}

std::uint64_t Seating::share(const std::string& client, const Need& waiting) const {
  std::uint64_t sum = 0;
  for (const Seat* seat : seats_) sum += seat->need_.client == client ? weight(*seat, waiting) : 0;
  return sum;
}

/// A request that waits only for a place in a full batch holds up none of another model.
bool Seating::has_turn(const Need& need) const {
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
Seating::Seat* Seating::to_unseat(const Need& need) const {
  const std::shared_ptr<Account> full = finds_batch_full(need) ? open_account(need) : nullptr;
  const auto is_ending = [&](const std::weak_ptr<Account>& each) {
    const std::shared_ptr<Account> account = each.lock();
    return account && account->seats == 0;
  };
  if (!full && std::ranges::any_of(accounts_, is_ending)) return nullptr;

  const std::uint64_t own = share(need.client, need);
  const std::uint64_t wanted = own + weight_of(need.pages * need.page_bytes, need.limits);
  Seat* found = nullptr;
  std::pair<bool, std::uint64_t> worst;
  for (Seat* seat : seats_) {
    if (full && seat->account_ != full) continue;
    if (seat->must_give_way_) return nullptr;
    if (seat->need_.client == need.client) continue;
    const std::uint64_t held = share(seat->need_.client, need);
    const auto allowance = seat->standing_.would_start_over ? kLongStallAllowance : kStallAllowance;
    const bool stands_still = seat->standing_.is_stalled && seat->stalled_ > allowance;
    const bool has_more = held - weight(*seat, need) >= wanted;
    const bool has_most =
        own == 0 && held > need.limits.cache_bytes / 2 && seat->standing_.can_resume_cheaply;
    if ((stands_still || has_more || has_most) && std::pair(stands_still, held) > worst) {
      worst = {stands_still, held};
      found = seat;
    }
  }
  return found;
}

bool Seating::fits(const Need& need) const {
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

bool Seating::close_if_empty(Account& account) {
  const std::lock_guard lock(mutex_);
  if (account.seats == 0) account.open = false;
  return account.seats == 0;
}

void Seating::close(Account& account) {
  const std::lock_guard lock(mutex_);
  account.open = false;
  changed_.notify_all();
}

void Seating::release(std::shared_ptr<Account> account) {
  const std::lock_guard lock(mutex_);
  account.reset();
  changed_.notify_all();
}

std::size_t Seating::waiting() const {
  const std::lock_guard lock(mutex_);
  return line_.size();
}

}  // namespace tercet::schedule
