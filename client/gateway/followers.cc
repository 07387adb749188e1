#include "client/gateway/followers.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace tercet::gateway {
namespace {

using Clock = std::chrono::steady_clock;

/// How soon a script's next request comes.
constexpr std::chrono::seconds kAtOnce(1);

/// Callers often trim a reply before they send it back.
bool quotes(const std::string& text, const std::string& reply) {
  constexpr const char* kSpace = " \t\r\n";
  const std::size_t first = reply.find_first_not_of(kSpace);
  if (first == std::string::npos) return false;
  const std::size_t size = reply.find_last_not_of(kSpace) + 1 - first;
  return memmem(text.data(), text.size(), &reply[first], size) != nullptr;
}

}  // namespace

Followers::Turn::Turn(Followers& followers, const std::vector<std::string>& texts) : followers_(&followers) {
  Predecessors& own = *Predecessors::of_this_thread();
  bool may_follow = !own.has_had_any();
  const std::lock_guard lock(followers.mutex_);
  followers.ended_.remove_if([](const Ended& each) { return each.requests->are_over(); });
  for (Ended& each : followers.ended_) {
    const bool is_quoted = std::ranges::any_of(each.replies, [&](const std::string& reply) {
      return std::ranges::any_of(texts, [&](const std::string& text) { return quotes(text, reply); });
    });
    if (!is_quoted && (!may_follow || each.is_followed || Clock::now() > each.time + kAtOnce)) continue;
    own.add(*each.requests);
    each.is_followed = true;
    may_follow = false;
  }
}

void Followers::Turn::end() {
  Followers* followers = std::exchange(followers_, nullptr);
  if (followers == nullptr) return;
  const auto requests = std::make_shared<Predecessors>();
  requests->add(*Predecessors::of_this_thread());
  const std::lock_guard lock(followers->mutex_);
  followers->ended_.push_front({requests, std::move(replies), Clock::now()});
}

}  // namespace tercet::gateway
