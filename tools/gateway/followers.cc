#include "tools/gateway/followers.h"

#include <algorithm>
#include <utility>

#include "core/text.h"

namespace tercet::gateway {
namespace {

using Clock = std::chrono::steady_clock;

/// How soon a script's next request comes.
constexpr std::chrono::seconds kAtOnce(1);

/// Whether `texts` have the prompt and then the reply, which callers often trim. The reply alone may be a
/// word that any stranger's text has.
bool goes_on_from(const std::vector<std::string>& texts, std::string_view prompt, std::string_view reply) {
  for (std::size_t index = 0; index < texts.size(); ++index) {
    if (!texts[index].starts_with(prompt)) continue;
    std::string_view rest = trim(std::string_view(texts[index]).substr(prompt.size()));
    if (rest.empty() && index + 1 < texts.size()) rest = trim(texts[index + 1]);
    if (!trim(reply).empty() && rest.starts_with(trim(reply))) return true;
  }
  return false;
}

}  // namespace

Followers::Turn::Turn(Followers& followers, const std::vector<std::string>& texts)
    : followers_(&followers), prompt_(texts.empty() ? "" : texts.back()) {
  Predecessors& own = *Predecessors::of_this_thread();
  bool may_follow = !own.has_had_any();
  const std::lock_guard lock(followers.mutex_);
  followers.ended_.remove_if([](const Ended& each) { return each.requests->are_over(); });
  for (Ended& each : followers.ended_) {
    const bool is_quoted = std::ranges::any_of(
        each.replies, [&](const std::string& reply) { return goes_on_from(texts, each.prompt, reply); });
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
  followers->ended_.push_front({requests, std::move(prompt_), std::move(replies), Clock::now()});
}

}  // namespace tercet::gateway
