#include "party/schedule/outbox.h"

#include <chrono>

#include "party/schedule/messages.h"

namespace tercet::schedule {
namespace {

constexpr std::chrono::milliseconds kCheckPeriod(50);

std::size_t footprint(const Delivery& delivery) {
  return sizeof delivery + delivery.share.words.size() * sizeof(std::uint64_t);
}

}  // namespace

std::optional<int> Outbox::drain(int self, const Reader& reader) {
  while (!reader.gone()) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, kCheckPeriod, [&] { return !results_.empty() || failure_ || dropped_at_; });
    if (failure_) throw Error(*failure_);
    // One that gave way gets all its results, or the leader could wait for its answer to a token that it
    // lacks.
    if (dropped_at_ && (dropped_at_ != kGaveWay || results_.empty())) return dropped_at_;
    if (results_.empty()) continue;
    const Delivery& first = results_.front();  // put() moves nothing that a deque holds.
    lock.unlock();
    if (!reader.deliver(first)) break;
    lock.lock();
    bytes_ -= footprint(first);
    results_.pop_front();
    if (complete_ && results_.empty()) return std::nullopt;
    if (made_ < wanted_ || !results_.empty()) continue;
    lock.unlock();
    Wish wish = reader.ask();
    lock.lock();
    if (wish.results <= wanted_) break;
    wanted_ = wish.results;
    words_ = std::move(wish.words);
  }
  return self;
}

void Outbox::withdraw() {
  const std::lock_guard lock(mutex_);
  withdrawn_ = true;
}

void Outbox::put(Delivery delivery, bool last) {
  const std::lock_guard lock(mutex_);
  bytes_ += footprint(delivery);
  results_.push_back(std::move(delivery));
  ++made_;
  complete_ = last;
  changed_.notify_all();
}

void Outbox::drop(int party) {
  const std::lock_guard lock(mutex_);
  dropped_at_ = party;
  changed_.notify_all();
}

void Outbox::fail(const Error& error) {
  const std::lock_guard lock(mutex_);
  failure_ = error;
  changed_.notify_all();
}

bool Outbox::withdrawn() const {
  const std::lock_guard lock(mutex_);
  return withdrawn_;
}

std::vector<std::uint64_t> Outbox::words() const {
  const std::lock_guard lock(mutex_);
  return words_;
}

bool Outbox::behind() const {
  const std::lock_guard lock(mutex_);
  return made_ >= wanted_ || (results_.size() > 1 && bytes_ > backlog_bytes_);
}

}  // namespace tercet::schedule
