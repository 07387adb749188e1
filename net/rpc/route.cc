#include "net/rpc/route.h"

#include <utility>

namespace tercet::rpc {

Route::Route(Link::Options options) : options_(std::move(options)) {
  options_.changed = [this, changed = std::move(options_.changed)] {
    hand_over();
    changed();
  };
  const std::lock_guard lock(mutex_);
  link_ = std::make_shared<Link>(options_);
}

Route::~Route() {
  std::unique_lock lock(mutex_);
  const std::array links = {std::move(link_), std::move(next_), std::move(retiring_)};
  lock.unlock();  // Their threads may still report until they are joined.
}

std::optional<LinkError> Route::problem() const {
  const std::lock_guard lock(mutex_);
  return link_->problem();
}

std::optional<LinkError> Route::renewal_problem() const {
  const std::lock_guard lock(mutex_);
  return next_ && next_->has_failed() ? next_->problem() : std::nullopt;
}

void Route::hurry() {
  const std::lock_guard lock(mutex_);
  link_->hurry();
}

std::uint64_t Route::peer_instance() const {
  const std::lock_guard lock(mutex_);
  return link_->peer_instance();
}

std::shared_ptr<SharedReader> Route::express() const {
  const std::lock_guard lock(mutex_);
  return link_->express();
}

void Route::renew() {
  const std::lock_guard lock(mutex_);
  wants_renewal_ = true;
  start_renewal();
}

bool Route::is_renewing() const {
  const std::lock_guard lock(mutex_);
  return wants_renewal_ || next_ || (retiring_ && !retiring_->has_retired());
}

void Route::expect(const Identity& peer) {
  const std::lock_guard lock(mutex_);
  if (!(next_ ? next_ : link_)->reaches_only(peer)) wants_renewal_ = true;
  start_renewal();
}

void Route::start_renewal() {
  // The wish stays while the link is down.
  if (!wants_renewal_ || next_ || retiring_ || link_->problem()) return;
  wants_renewal_ = false;
  next_ = std::make_shared<Link>(options_);
}

void Route::hand_over() {
  const std::lock_guard lock(mutex_);
  if (!next_ || next_->problem()) return;
  retiring_ = std::exchange(link_, std::exchange(next_, nullptr));
  retiring_->retire();
}

void Route::tend(const Link::Accepts& accepts) {
  std::unique_lock lock(mutex_);
  const std::array links = {link_, next_, retiring_};  // One that ends here is destroyed without the lock.
  if (retiring_ && retiring_->has_retired()) retiring_.reset();
  start_renewal();
  lock.unlock();
  for (const std::shared_ptr<Link>& link : links) {
    if (link) link->cut_unless(accepts);
  }
}

}  // namespace tercet::rpc
