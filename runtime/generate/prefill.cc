#include "runtime/generate/prefill.h"

#include <algorithm>
#include <limits>

namespace tercet {
namespace {

// Costs are about the bytes that one layer sends under `masked`.
constexpr std::size_t kScoreCost = 128;
constexpr std::size_t kActivationCost = 96;
constexpr std::size_t kLogitCost = 16;

/// A step's own time is that of its rounds in a narrow model, and of reading the weights in a wide one. So a
/// budget is the greater of a cost and that of some tokens' linear layers.
struct Budget {
  std::size_t cost;
  std::size_t tokens;
};

/// This takes about as long as a step without prefill.
constexpr Budget kBesideOthers = {std::size_t{3} << 19, 8};

/// For the scores alone. Less would slow a prompt down, and more a newcomer, who waits for one such step.
constexpr Budget kAlone = {std::size_t{52} << 20, 96};

/// These bound a step's memory. The fastest pace has twice the tokens, to spread its rounds over.
constexpr std::size_t kMostTokens = 128;
constexpr std::size_t kMostCost = kScoreCost << 22;

/// Requests of one client and one length, as in a job, which gain nothing from taking turns.
bool are_alone(std::span<const Prefill::Claim> claims) {
  return std::ranges::all_of(claims, [&](const Prefill::Claim& claim) {
    return claim.client == claims.front().client &&
           claim.shape.prompt_tokens == claims.front().shape.prompt_tokens;
  });
}

}  // namespace

std::size_t Prefill::token_cost() const {
  return kActivationCost * (4 * static_cast<std::size_t>(config_.width) + config_.hidden_width);
}

std::size_t Prefill::next_cost(const Claim& claim, bool is_alone) const {
  const std::size_t scores = kScoreCost * config_.heads * (claim.filled + claim.granted + 1);
  if (is_alone) return scores;
  const std::size_t logits = claim.shape.task == Task::score ? config_.vocabulary : 0;
  return scores + token_cost() + kLogitCost * logits / config_.layers;
}

/// Forgets those that want nothing, and puts newcomers beside the least served.
void Prefill::level(std::span<const Claim> claims) {
  constexpr std::size_t kNone = std::numeric_limits<std::size_t>::max();
  std::map<std::string, Lead> leads;
  for (const Claim& claim : claims) {
    if (!claim.wants_more()) continue;
    Lead& before = leads_[claim.client];
    leads[claim.client].cost = before.cost;
    leads[claim.client].by_length[claim.shape.prompt_tokens] = before.by_length[claim.shape.prompt_tokens];
  }
  std::size_t least = kNone;
  for (const auto& [client, lead] : leads) least = std::min(least, lead.cost);
  for (auto& [client, lead] : leads) {
    lead.cost -= least;
    std::size_t least_own = kNone;
    for (const auto& [length, cost] : lead.by_length) least_own = std::min(least_own, cost);
    for (auto& [length, cost] : lead.by_length) cost -= least_own;
  }
  leads_ = std::move(leads);
}

void Prefill::share(std::span<Claim> claims) {
  const bool is_alone = are_alone(claims);
  const Budget& allowed = is_alone ? kAlone : kBesideOthers;
  const std::size_t budget =
      std::min(kMostCost, pace_ * std::max(allowed.cost, allowed.tokens * token_cost()));
  const auto rank = [&](const Claim& claim) {
    Lead& lead = leads_[claim.client];
    return std::tuple(!claim.wants_more(), lead.cost, lead.by_length[claim.shape.prompt_tokens]);
  };

  const std::size_t most_tokens = kMostTokens * (pace_ >= kFastestPace ? 2 : 1);
  std::size_t spent = 0;
  for (std::size_t tokens = 0; tokens < most_tokens; ++tokens) {
    const auto next = std::ranges::min_element(claims, {}, rank);
    if (next == claims.end() || !next->wants_more()) break;
    const std::size_t cost = next_cost(*next, is_alone);
    if (tokens > 0 && spent + cost > budget) break;
    spent += cost;
    ++next->granted;
    Lead& lead = leads_[next->client];
    lead.cost += cost;
    lead.by_length[next->shape.prompt_tokens] += cost;
  }
  level(claims);
}

}  // namespace tercet
