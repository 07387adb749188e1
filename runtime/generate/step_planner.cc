#include "runtime/generate/step_planner.h"

#include <algorithm>
#include <utility>

#include "core/error.h"

namespace tercet {
namespace {

/// A step samples for only as many sequences as send a gibibyte between them. A top-k of hundreds can reach
/// that.
constexpr std::size_t kSamplingBitsPerStep = std::size_t{1} << 33;

}  // namespace

std::vector<StepResult> Step::keep_answered() {
  std::erase_if(parts, [](const StepPart& part) { return part.logits.empty(); });
  std::vector<StepResult> results;
  results.reserve(parts.size());
  for (const StepPart& part : parts)
    results.push_back(
        {.sequence = part.id, .last = std::cmp_equal(part.first + part.count, part.shape.slots())});
  return results;
}

std::vector<std::vector<std::size_t>> Step::sampling_groups() const {
  std::vector<std::vector<std::size_t>> groups;
  for (std::size_t i = 0; i < parts.size(); ++i) {
    if (parts[i].shape.task != Task::generate) continue;
    const auto alike = std::find_if(groups.begin(), groups.end(), [&](const auto& group) {
      return parts[group.front()].shape.sampling == parts[i].shape.sampling;
    });
    (alike == groups.end() ? groups.emplace_back() : *alike).push_back(i);
  }
  return groups;
}

void StepPlanner::join(std::uint64_t id, const SequenceShape& shape, std::string_view client) {
  check_sequence(card_, shape);
  ensure(sequences_
             .try_emplace(id, Progress{.shape = shape,
                                       .filled = static_cast<std::size_t>(shape.past_slots),
                                       .client = std::string(client)})
             .second,
         "a sequence joined its batch twice");
}

/// Those that have waited longest come first.
std::vector<std::uint64_t> StepPlanner::within_sampling_budget(std::span<const std::uint64_t> ids) {
  for (const std::uint64_t id : ids) {
    const auto found = sequences_.find(id);
    ensure(found != sequences_.end() && std::cmp_less(found->second.filled, found->second.shape.slots()) &&
               std::count(ids.begin(), ids.end(), id) == 1,
           "a step names a sequence that is not waiting for one");
  }
  std::vector<std::uint64_t> waiting(ids.begin(), ids.end());
  std::stable_sort(waiting.begin(), waiting.end(), [&](std::uint64_t a, std::uint64_t b) {
    return sequences_.at(a).passed_over > sequences_.at(b).passed_over;
  });

  std::vector<std::uint64_t> chosen;
  std::size_t bits = 0;
  for (const std::uint64_t id : waiting) {
    Progress& sequence = sequences_.at(id);
    if (sequence.shape.task == Task::generate) {
      sequence.passed_over = bits < kSamplingBitsPerStep ? 0 : sequence.passed_over + 1;
      if (sequence.passed_over > 0) continue;
      bits += sampling_bits_(sequence.shape.sampling) * (sequence.shape.draft + 1);
    }
    chosen.push_back(id);
  }
  return chosen;
}

Step StepPlanner::next(std::span<const std::uint64_t> ids) {
  const std::vector<std::uint64_t> chosen = within_sampling_budget(ids);
  std::vector<Prefill::Claim> claims;
  for (const std::uint64_t id : chosen) {
    const Progress& sequence = sequences_.at(id);
    claims.push_back({sequence.client, sequence.shape, sequence.filled});
  }
  prefill_.share(claims);

  Step step;
  std::size_t token = 0;
  for (std::size_t index = 0; index < chosen.size(); ++index) {
    Progress& sequence = sequences_.at(chosen[index]);
    StepPart part = {chosen[index], sequence.shape, sequence.filled};
    part.count = part.is_in_prompt() ? claims[index].granted : part.shape.draft + 1;
    for (std::size_t i = 0; i < part.count; ++i, ++token) {
      if (std::cmp_less(++sequence.filled, part.shape.prompt_end()) && part.shape.task == Task::generate)
        continue;
      part.logits.push_back(step.wanted.size());
      step.wanted.push_back(token);
    }
    if (part.count > 0) step.parts.push_back(std::move(part));
  }
  return step;
}

}  // namespace tercet
