#include "runtime/generate/masked_batch.h"

#include <numeric>

#include "models/graph/forward.h"
#include "protocols/masked/sampling.h"
#include "protocols/meter/wrapped_engine.h"

namespace tercet {

using masked::Terms;

masked::CacheShape cache_shape(const ModelCard& card) {
  return {.layers = static_cast<std::size_t>(card.config.layers),
          .key_heads = static_cast<std::size_t>(decoder_of(card).key_heads),
          .head_width = static_cast<std::size_t>(decoder_of(card).head_width),
          .most_slots = most_slots(card)};
}

Terms MaskedBatch::Sequence::words(std::size_t first, std::size_t count) const {
  return {input.slice(first, count), masked::kFullRing};
}

MaskedBatch::MaskedBatch(masked::Session& session, const ModelCard& card,
                         const masked::SharedWeights& weights, std::size_t pages, Meter* meter)
    : session_(session),
      card_(card),
      meter_(meter),
      engine_(session, weights, card.plan),
      pool_(session.device(), cache_shape(card), pages),
      planner_(card, [&card](const Sampling& sampling) {
        const Cost cost = masked::sample_cost(
            {card.plan.tensor("logits"), static_cast<std::size_t>(card.config.vocabulary), sampling});
        return cost.online_bits + cost.offline_bits;
      }) {}

void MaskedBatch::join(std::uint64_t id, const PromptShare& prompt) {
  planner_.join(id, prompt.shape);
  // A party's first component is its additive term.
  Buffer input = expand(session_.device(), prompt.share, prompt.words())[0];
  sequences_.try_emplace(id, pool_, prompt.shape.slots()).first->second.input = std::move(input);
}

void MaskedBatch::leave(std::uint64_t id) {
  planner_.leave(id);
  sequences_.erase(id);
}

std::vector<StepResult> MaskedBatch::step(std::span<const std::uint64_t> ids) {
  Step step = planner_.next(ids);
  const std::vector<StepPart>& parts = step.parts;
  if (parts.empty()) return {};
  session_.for_each(parts.size(), [&](std::size_t i) {
    if (parts[i].first != 0) return;
    const Meter::Operation operation(meter_, "padding");
    mask_padding(parts[i]);
  });
  const std::optional<Value> logits = run_model(step);
  if (!logits) return {};

  std::vector<StepResult> results = step.keep_answered();
  const Meter::Operation operation(meter_, step.sampling_groups().empty() ? "finish" : "sample");
  session_.together({[&] { choose_tokens(step, *logits, results); },
                     [&] {
                       session_.for_each(parts.size(), [&](std::size_t i) {
                         if (parts[i].shape.task != Task::score) return;
                         results[i].share = engine_.deliver(
                             finish_logits(engine_, engine_.take_tokens(*logits, parts[i].logits)));
                       });
                     }});
  return results;
}

void MaskedBatch::mask_padding(const StepPart& part) {
  const masked::Local local = session_.local();
  Sequence& sequence = sequences_.at(part.id);
  const std::size_t slots = part.prompt_slots();
  // A text to score is padded behind, where no token looks, so its length is the public one.
  const masked::Operand from_the_end = part.shape.task == Task::score
                                           ? local.known_operand(std::vector<Word>(slots, 1))
                                           : masked::presence(session_, sequence.words(slots, 1), slots);
  std::vector<Word> reversed(slots);
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  sequence.cache.present = local.take(from_the_end, reversed, 1);
  sequence.length = row_sums(local, as_terms(from_the_end), masked::Rows(1, slots));
}

/// A token's position is its slot less the padding, which is secret. The padding's own are negative, and like
/// any beyond the table they wrap round to valid rows.
Terms MaskedBatch::positions(const StepPart& part) const {
  const masked::Local local = session_.local();
  std::vector<Word> from_the_end(part.count);
  std::iota(from_the_end.begin(), from_the_end.end(), part.first - part.prompt_slots());
  return local.add(as_terms(local.known(from_the_end)), sequences_.at(part.id).length, each_row(1));
}

std::optional<Value> MaskedBatch::run_model(const Step& step) {
  const DecoderConfig& decoder = decoder_of(card_);
  std::vector<Terms> ids;
  std::vector<Terms> places;
  std::vector<Stretch> stretches;
  for (const StepPart& part : step.parts) {
    Sequence& sequence = sequences_.at(part.id);
    ids.push_back(part.first < part.prompt_slots() ? sequence.words(part.first, part.count)
                                                   : sequence.newest);
    if (!decoder.rotation) places.push_back(positions(part));
    stretches.push_back({&sequence.cache, part.first, part.count});
  }
  const Value joined = masked::MaskedEngine::ids(session_.local().join(ids));
  WrappedEngine metered(engine_, meter_);
  return decode(metered, card_,
                {joined, places.empty() ? joined : masked::MaskedEngine::ids(session_.local().join(places)),
                 stretches, step.wanted});
}

/// Sequences that sample alike are one tensor, and all share their rounds.
void MaskedBatch::choose_tokens(const Step& step, const Value& logits, std::vector<StepResult>& results) {
  const std::vector<StepPart>& parts = step.parts;
  const std::vector<std::vector<std::size_t>> groups = step.sampling_groups();
  session_.for_each(groups.size(), [&](std::size_t index) {
    const std::vector<std::size_t>& group = groups[index];
    std::vector<std::size_t> rows;
    std::vector<Terms> draws;
    for (const std::size_t i : group) {
      rows.push_back(parts[i].logits.front());
      draws.push_back(sequences_.at(parts[i].id).words(parts[i].draw(), 1));
    }
    const masked::Masked tokens = engine_.sample(
        engine_.take_tokens(logits, rows), parts[group.front()].shape.sampling, session_.local().join(draws));
    const ResultShare shares = engine_.deliver(tokens, tokens.ring);
    for (std::size_t row = 0; row < group.size(); ++row) {
      sequences_.at(parts[group[row]].id).newest =
          as_terms(masked::Masked{tokens.words.slice(row, 1), tokens.ring});
      results[group[row]].share = {shares.bits, 0, {shares.words[row]}};
    }
  });
}

}  // namespace tercet
