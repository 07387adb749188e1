#include "party/schedule/seating.h"

#include <algorithm>

#include "core/error.h"
#include "core/portable.h"
#include "core/secret.h"

namespace tercet::schedule {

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
  while (!seating_.has_turn(need_) || !seating_.fits(need_)) {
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
}

Seating::Seat::~Seat() {
  const std::lock_guard lock(seating_.mutex_);
  --account_->seats;
  account_->pages -= need_.pages;
  account_.reset();
  seating_.changed_.notify_all();
}

std::shared_ptr<Seating::Account> Seating::open_account(const Need& need) const {
  for (const auto& each : accounts_) {
    std::shared_ptr<Account> account = each.lock();
    if (account && account->open && account->model == need.model) return account;
  }
  return nullptr;
}

/// A request that waits only for a place in a full batch holds up none of another model.
bool Seating::has_turn(const Need& need) const {
  const auto first = std::find_if(line_.begin(), line_.end(), [&](const Need* each) {
    const std::shared_ptr<Account> account = open_account(*each);
    return !account || account->seats < each->limits.sequences;
  });
  return first != line_.end() && *first == &need;
}

bool Seating::fits(const Need& need) const {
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
