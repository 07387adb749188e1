#include "client/generate/conversations.h"

#include <algorithm>
#include <map>

#include "core/error.h"

namespace tercet {
namespace {

constexpr std::size_t kMostTurns = 1024;
constexpr std::chrono::hours kLongestPause(1);

}  // namespace

std::shared_ptr<HeldCache> Conversations::go_on(std::string_view key,
                                                const std::vector<sdk::Message>& messages) {
  std::map<Digest, std::size_t> beginnings;
  Digest all = Sha256().add("key ").add(key).finish();
  for (const sdk::Message& message : messages) {
    beginnings.emplace(all, beginnings.size() + 1);
    all = Sha256()
              .add("turn ")
              .add(all)
              .add(concat(message.role.size(), ' ', message.role))
              .add(message.content)
              .finish();
  }
  const auto length = [&](const Turn& turn) {
    const auto found = beginnings.find(turn.messages);
    return found == beginnings.end() ? 0 : found->second;
  };

  const std::lock_guard lock(mutex_);
  while (!turns_.empty() &&
         (turns_.size() >= kMostTurns || turns_.back().time + kLongestPause < Clock::now()))
    turns_.pop_back();
  auto cache = std::make_shared<HeldCache>();
  if (const auto last = std::ranges::max_element(turns_, {}, length);
      last != turns_.end() && length(*last) > 0) {
    cache = last->cache;
    turns_.erase(last);
  }
  turns_.push_front({all, cache});
  return cache;
}

}  // namespace tercet
