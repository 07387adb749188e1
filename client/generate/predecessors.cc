#include "client/generate/predecessors.h"

#include <algorithm>

namespace tercet {

std::shared_ptr<Predecessors>& Predecessors::of_this_thread() {
  thread_local auto own = std::make_shared<Predecessors>();
  return own;
}

void Predecessors::add(std::shared_ptr<Predecessor> reply) {
  const std::lock_guard lock(mutex_);
  if (std::ranges::count(replies_, reply) == 0) replies_.push_back(std::move(reply));
  has_had_any_ = true;
}

void Predecessors::add(const Predecessors& others) {
  if (&others == this) return;
  for (const auto& reply : others.all()) add(reply);
}

bool Predecessors::has_had_any() const {
  const std::lock_guard lock(mutex_);
  return has_had_any_;
}

bool Predecessors::are_over() const {
  return std::ranges::all_of(all(), &Predecessor::is_over);
}

std::vector<std::shared_ptr<Predecessor>> Predecessors::all() const {
  const std::lock_guard lock(mutex_);
  return replies_;
}

Padding Predecessors::await() {
  Padding total;
  for (const auto& reply : all()) {
    if (!reply->has_ended()) continue;
    const auto [traffic, failure, is_known, steps] = reply->await();
    total.traffic = {total.traffic.bytes + traffic.bytes, total.traffic.online_bytes + traffic.online_bytes,
                     total.traffic.rounds + traffic.rounds};
    total.is_known &= is_known;
    total.steps += steps;
    if (!total.failure) total.failure = failure;
    const std::lock_guard lock(mutex_);
    std::erase(replies_, reply);
  }
  return total;
}

}  // namespace tercet
