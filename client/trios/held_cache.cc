#include "client/trios/held_cache.h"

#include <algorithm>
#include <utility>

#include "client/cluster/refusals.h"
#include "client/encode/batching.h"
#include "models/tokenizer/chat_comparison.h"

namespace tercet {
namespace {

/// A reply with drafts goes on in another request if its slots run out. With fewer steps it soon would.
constexpr int kLeastDraftedSteps = 32;

}  // namespace

std::optional<Prompt> continuation(const ModelCard& card, const Prompt& whole, const TurnSize& size,
                                   const HeldTokens& held) {
  const std::optional<std::size_t> rewritten = rewritten_end(held.size.outline, size.outline);
  if (!rewritten) return std::nullopt;
  // There is room to read the last reply again, since it may be trimmed or tokenized otherwise now.
  const std::size_t counted =
      std::max({size.counted, size.but_for_reply + held.padded_reply, held.size.counted});
  Prompt rest = whole;
  SequenceShape& shape = rest.shape;
  shape.past_slots = held.slots;
  shape.prompt_tokens =
      bucket_for(static_cast<int>(counted - held.size.counted + *rewritten), card.config.max_tokens);

  const int room = static_cast<int>(most_slots(card)) - shape.prompt_end();
  const int least = shape.draft > 0 ? std::min(shape.new_tokens, kLeastDraftedSteps) : shape.new_tokens;
  if (room < (least - 1) * (shape.draft + 1)) return std::nullopt;
  shape.new_tokens = std::min(shape.new_tokens, 1 + room / (shape.draft + 1));
  rest.draws.resize(shape.new_tokens);

  const auto common =
      static_cast<std::size_t>(std::ranges::mismatch(whole.ids, held.ids).in1 - whole.ids.begin());
  rest.continues = held.session;
  rest.keep = std::min(common, whole.ids.size() - 1);
  rest.ids.erase(rest.ids.begin(), rest.ids.begin() + static_cast<std::ptrdiff_t>(rest.keep));
  if (std::ssize(rest.ids) > shape.prompt_tokens) refuse_dependence("it rewrites an earlier turn");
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

CacheTurn::CacheTurn(std::shared_ptr<HeldCache> cache, TurnSize size)
    : cache_(std::move(cache)), size_(std::move(size)), held_(cache_ ? cache_->take() : std::nullopt) {}

std::optional<std::size_t> CacheTurn::trio() const {
  return held_ ? std::optional(held_->trio) : std::nullopt;
}

void CacheTurn::send(std::size_t trio, const ModelCard& card, const Prompt& whole, const Send& send) {
  if (first_padded_ == 0) first_padded_ = whole.shape.prompt_tokens;
  const auto run = [&](const Prompt& sent) {
    HeldTokens left = {.trio = trio, .ids = whole.ids, .size = size_};
    const auto [steps, tokens] = send(sent, &left.session);
    if (!cache_) return;
    left.slots = sent.shape.slots_after(static_cast<int>(steps));
    const int resumed = whole.shape.prompt_tokens - first_padded_;
    left.padded_reply = resumed + left.slots - sent.shape.prompt_end() + 1;
    if (!tokens.empty()) left.ids.insert(left.ids.end(), tokens.begin(), tokens.end() - 1);
    cache_->put(std::move(left));
  };
  if (const auto rest =
          held_ && held_->trio == trio ? continuation(card, whole, size_, *held_) : std::nullopt) {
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
