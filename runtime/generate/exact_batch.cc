#include "runtime/generate/exact_batch.h"

#include <numeric>

#include "core/error.h"
#include "core/fixed_point.h"
#include "models/graph/forward.h"
#include "protocols/exact/maths/inputs.h"
#include "protocols/exact/maths/sampling.h"
#include "protocols/meter/wrapped_engine.h"

namespace tercet {
namespace {

using exact::ExactEngine;
using exact::Number;

}  // namespace

ExactBatch::ExactBatch(exact::Scheme& scheme, const ExactModel& model, std::size_t pages, Meter* meter)
    : scheme_(scheme),
      card_(model.card),
      meter_(meter),
      engine_(scheme, model.weights, card_.plan),
      planner_(card_,
               [&card = card_](const Sampling& sampling) {
                 return exact::sampling_bits(card.plan.tensor("logits"), card.config.vocabulary, sampling);
               }),
      free_pages_(pages) {}

void ExactBatch::join(std::uint64_t id, const PromptShare& prompt) {
  ensure(pages_for(prompt.shape) <= free_pages_, "a sequence joined a batch that has no room for it");
  planner_.join(id, prompt.shape);
  sequences_.emplace(id,
                     Sequence{prompt, {static_cast<std::size_t>(prompt.shape.slots()), most_slots(card_)}});
  free_pages_ -= pages_for(prompt.shape);
}

void ExactBatch::leave(std::uint64_t id) {
  planner_.leave(id);
  if (const auto gone = sequences_.extract(id)) free_pages_ += pages_for(gone.mapped().prompt.shape);
}

std::vector<StepResult> ExactBatch::step(std::span<const std::uint64_t> ids) {
  Step step = planner_.next(ids);
  if (step.parts.empty()) return {};
  // The schedule comes from one party, which could have given each of the others a different one.
  scheme_.agree(story_of(step));
  exact::Strands beginnings;
  for (const StepPart& part : step.parts) {
    if (part.first == 0) beginnings.emplace_back([&] { begin(sequences_.at(part.id)); });
  }
  if (!beginnings.empty()) {
    const Meter::Operation operation(meter_, "padding");
    scheme_.together(beginnings);
  }
  const std::optional<Value> logits = run_model(step);
  if (!logits) {
    // The client that these products serve may leave before it has a result.
    scheme_.verify();
    return {};
  }

  std::vector<StepResult> results = step.keep_answered();
  const std::vector<std::vector<std::size_t>> groups = step.sampling_groups();
  exact::Strands choices;
  for (const auto& group : groups) choices.emplace_back([&] { choose_tokens(step, group, *logits); });
  {
    const Meter::Operation operation(meter_, groups.empty() ? "finish" : "sample");
    side_by_side(scheme_, logits->shape().size(), choices);
  }
  const Meter::Operation operation(meter_, "finish");
  for (std::size_t i = 0; i < results.size(); ++i) {
    const StepPart& part = step.parts[i];
    results[i].share =
        part.shape.task == Task::generate
            ? scheme_.deliver(sequences_.at(part.id).newest, index_bits(card_.config.vocabulary), 0)
            : engine_.deliver(finish_logits(engine_, engine_.take_tokens(*logits, part.logits)));
  }
  return results;
}

/// All that decides what a step computes, and for whom. Were the requests left out, the schedule could pair
/// two clients' prompts, and comparing their shares would tell whether they are equal.
std::string ExactBatch::story_of(const Step& step) const {
  std::string story;
  for (const auto& [id, shape, first, count, logits] : step.parts) {
    const std::string& request = sequences_.at(id).request;
    story += concat(id, ' ', shape.canonical(), ' ', first, ' ', count, ' ', request.size(), ' ', request);
  }
  return story;
}

void ExactBatch::begin(Sequence& sequence) {
  exact::Scheme& ring = scheme_.ring();
  const std::size_t slots = sequence.prompt.shape.prompt_tokens;
  sequence.words = take_input(scheme_, sequence.prompt.share, sequence.prompt.words());
  // A text to score is padded behind, where no token looks, so its length is the public one.
  const exact::Bits from_the_end = sequence.prompt.shape.task == Task::score
                                       ? ring.known_bits(exact::Indices(slots), 1)
                                       : padding_after(ring, sequence.words.slice(slots, 1), slots);
  exact::Indices reversed(slots);
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  sequence.cache.padding = ring.take(from_the_end, reversed);
  if (decoder_of(card_).rotation) return;
  const Number padding = compose_unsigned(ring, from_the_end, index_bits(card_.config.max_tokens));
  sequence.length =
      ring.affine(ring.sums(padding, exact::Runs(1, slots)), -1, static_cast<std::int64_t>(slots));
}

std::optional<Value> ExactBatch::run_model(const Step& step) {
  exact::Scheme& ring = scheme_.ring();
  const DecoderConfig& decoder = decoder_of(card_);
  std::vector<Number> ids;
  std::vector<Number> positions;
  std::vector<Stretch> stretches;
  for (const StepPart& part : step.parts) {
    Sequence& sequence = sequences_.at(part.id);
    ids.push_back(part.first < part.prompt_slots() ? sequence.words.slice(part.first, part.count)
                                                   : sequence.newest);
    stretches.push_back({&sequence.cache, part.first, part.count});
    if (decoder.rotation) continue;
    // A token's position is its slot less the padding, which is secret. The padding's own wrap round.
    exact::Integers from_the_end(part.count);
    std::iota(from_the_end.begin(), from_the_end.end(),
              static_cast<std::int64_t>(part.first) - part.shape.prompt_tokens);
    positions.push_back(ring.add(ring.known(from_the_end), sequence.length, each_row(1)));
  }
  const Value joined = ExactEngine::ids(ring.join(ids));
  WrappedEngine metered(engine_, meter_);
  return decode(
      metered, card_,
      {joined, positions.empty() ? joined : ExactEngine::ids(ring.join(positions)), stretches, step.wanted});
}

void ExactBatch::choose_tokens(const Step& step, const std::vector<std::size_t>& group, const Value& logits) {
  std::vector<std::size_t> rows;
  std::vector<Number> draws;
  for (const std::size_t i : group) {
    const StepPart& part = step.parts[i];
    rows.push_back(part.logits.front());
    draws.push_back(sequences_.at(part.id).words.slice(part.draw(), 1));
  }
  const Number tokens = sample(scheme_, ExactEngine::content(engine_.take_tokens(logits, rows)),
                               step.parts[group.front()].shape.sampling, scheme_.ring().join(draws));
  for (std::size_t row = 0; row < group.size(); ++row)
    sequences_.at(step.parts[group[row]].id).newest = tokens.slice(row, 1);
}

}  // namespace tercet
