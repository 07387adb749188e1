#include "client/trios/held_cache.h"

#include <algorithm>
#include <utility>

#include "client/cluster/refusals.h"
#include "client/encode/batching.h"

namespace tercet {
namespace {

/// A reply with drafts goes on in another request if its slots run out. With fewer steps it soon would.
constexpr int kLeastDraftedSteps = 32;

}  // namespace

std::optional<Prompt> continuation(const ModelCard& card, const Prompt& whole, std::size_t slack,
                                   const HeldTokens& held) {
  const auto common =
      static_cast<std::size_t>(std::ranges::mismatch(whole.ids, held.ids).in1 - whole.ids.begin());
  Prompt rest = whole;
  rest.continues = held.session;
  rest.keep = std::min(common, whole.ids.size() - 1);
  rest.ids.erase(rest.ids.begin(), rest.ids.begin() + static_cast<std::ptrdiff_t>(rest.keep));
  SequenceShape& shape = rest.shape;
  shape.past_slots = held.slots;
  shape.prompt_tokens = bucket_for(static_cast<int>(rest.ids.size() + slack - std::min(slack, held.slack)),
                                   card.config.max_tokens);

  const int room = static_cast<int>(most_slots(card)) - shape.prompt_end();
  const int least = shape.draft > 0 ? std::min(shape.new_tokens, kLeastDraftedSteps) : shape.new_tokens;
  if (room < (least - 1) * (shape.draft + 1)) return std::nullopt;
  shape.new_tokens = std::min(shape.new_tokens, 1 + room / (shape.draft + 1));
  rest.draws.resize(shape.new_tokens);
  return rest;
}

std::optional<HeldTokens> HeldCache::take() {
  const std::lock_guard lock(mutex_);
  return std::exchange(held_, std::nullopt);
}

void HeldCache::put(HeldTokens held) {
  const std::lock_guard lock(mutex_);
  held_ = std::move(held);
}

CacheTurn::CacheTurn(std::shared_ptr<HeldCache> cache, std::size_t slack)
    : cache_(std::move(cache)), slack_(slack), held_(cache_ ? cache_->take() : std::nullopt) {}

std::optional<std::size_t> CacheTurn::trio() const {
  return held_ ? std::optional(held_->trio) : std::nullopt;
}

void CacheTurn::send(std::size_t trio, const ModelCard& card, const Prompt& whole, const Send& send) {
  const auto run = [&](const Prompt& sent) {
    HeldTokens left = {.trio = trio, .ids = whole.ids, .slack = slack_};
    const auto [steps, tokens] = send(sent, &left.session);
    if (!cache_) return;
    left.slots = sent.shape.slots_after(static_cast<int>(steps));
    if (!tokens.empty()) left.ids.insert(left.ids.end(), tokens.begin(), tokens.end() - 1);
    cache_->put(std::move(left));
  };
  if (const auto rest =
          held_ && held_->trio == trio ? continuation(card, whole, slack_, *held_) : std::nullopt) {
    try {
      return run(*rest);
    } catch (const CacheLost&) {
      forget();
    } catch (const Error& error) {
      // The old slots may have taken it over a party's limit. Any other refusal will come again.
      if (error.kind() != ErrorKind::refused || !held_) throw;
      forget();
    }
  }
  run(whole);
}

}  // namespace tercet
