#include "models/decoder_batch.h"

#include <numeric>

#include "models/decoder.h"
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

Terms DecoderBatch::Sequence::words(std::size_t first, std::size_t count) const {
  return {input.slice(first, count), masked::kFullRing};
}

DecoderBatch::DecoderBatch(masked::Session& session, const ModelCard& card,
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

void DecoderBatch::join(std::uint64_t id, const PromptShare& prompt) {
  planner_.join(id, prompt.shape);
  // A party's first component is its additive term.
  Buffer input = expand(session_.device(), prompt.share, prompt.words())[0];
  sequences_.try_emplace(id, pool_, prompt.shape.slots()).first->second.input = std::move(input);
}

void DecoderBatch::leave(std::uint64_t id) {
  planner_.leave(id);
  sequences_.erase(id);
}

std::vector<StepResult> DecoderBatch::step(std::span<const std::uint64_t> ids) {
  Step step = planner_.next(ids);
  const std::vector<Turn>& turns = step.turns;
  if (turns.empty()) return {};
  session_.for_each(turns.size(), [&](std::size_t i) {
    if (turns[i].first != 0) return;
    const Meter::Operation operation(meter_, "padding");
    mask_padding(turns[i]);
  });
  const std::optional<Value> logits = run_model(step);
  if (!logits) return {};

  std::vector<StepResult> results = step.keep_answered();
  const Meter::Operation operation(meter_, step.sampling_groups().empty() ? "finish" : "sample");
  session_.together({[&] { choose_tokens(step, *logits, results); },
                     [&] {
                       session_.for_each(turns.size(), [&](std::size_t i) {
                         if (turns[i].shape.task != Task::score) return;
                         results[i].share = engine_.deliver(
                             finish_logits(engine_, engine_.take_tokens(*logits, turns[i].logits)));
                       });
                     }});
  return results;
}

void DecoderBatch::mask_padding(const Turn& turn) {
  const masked::Local local = session_.local();
  Sequence& sequence = sequences_.at(turn.id);
  const std::size_t slots = turn.prompt_slots();
  // A text to score is padded behind, where no token looks, so its length is the public one.
  const masked::Operand from_the_end = turn.shape.task == Task::score
                                           ? local.known_operand(std::vector<Word>(slots, 1))
                                           : masked::presence(session_, sequence.words(slots, 1), slots);
  std::vector<Word> reversed(slots);
  std::iota(reversed.rbegin(), reversed.rend(), 0);
  sequence.cache.present = local.take(from_the_end, reversed, 1);
  sequence.length = row_sums(local, as_terms(from_the_end), masked::Rows(1, slots));
}

/// A token's position is its slot less the padding, which is secret. The padding's own are negative, and like
/// any beyond the table they wrap round to valid rows.
Terms DecoderBatch::positions(const Turn& turn) const {
  const masked::Local local = session_.local();
  std::vector<Word> from_the_end(turn.count);
  std::iota(from_the_end.begin(), from_the_end.end(), turn.first - turn.prompt_slots());
  return local.add(as_terms(local.known(from_the_end)), sequences_.at(turn.id).length, each_row(1));
}

std::optional<Value> DecoderBatch::run_model(const Step& step) {
  const DecoderConfig& decoder = decoder_of(card_);
  std::vector<Terms> ids;
  std::vector<Terms> places;
  std::vector<Stretch> stretches;
  for (const Turn& turn : step.turns) {
    Sequence& sequence = sequences_.at(turn.id);
    ids.push_back(turn.first < turn.prompt_slots() ? sequence.words(turn.first, turn.count)
                                                   : sequence.newest);
    if (!decoder.rotation) places.push_back(positions(turn));
    stretches.push_back({&sequence.cache, turn.first, turn.count});
  }
  const Value joined = masked::MaskedEngine::ids(session_.local().join(ids));
  WrappedEngine metered(engine_, meter_);
  return decode(metered, card_.config, decoder,
                {joined, places.empty() ? joined : masked::MaskedEngine::ids(session_.local().join(places)),
                 stretches, step.wanted});
}

/// Sequences that sample alike are one tensor, and all share their rounds.
void DecoderBatch::choose_tokens(const Step& step, const Value& logits, std::vector<StepResult>& results) {
  const std::vector<Turn>& turns = step.turns;
  const std::vector<std::vector<std::size_t>> groups = step.sampling_groups();
  session_.for_each(groups.size(), [&](std::size_t index) {
    const std::vector<std::size_t>& group = groups[index];
    std::vector<std::size_t> rows;
    std::vector<Terms> draws;
    for (const std::size_t i : group) {
      rows.push_back(turns[i].logits.front());
      draws.push_back(sequences_.at(turns[i].id).words(turns[i].draw(), 1));
    }
    const masked::Masked tokens = engine_.sample(
        engine_.take_tokens(logits, rows), turns[group.front()].shape.sampling, session_.local().join(draws));
    const ResultShare shares = engine_.deliver(tokens, tokens.ring);
    for (std::size_t row = 0; row < group.size(); ++row) {
      sequences_.at(turns[group[row]].id).newest =
          as_terms(masked::Masked{tokens.words.slice(row, 1), tokens.ring});
      results[group[row]].share = {shares.bits, 0, {shares.words[row]}};
    }
  });
}

}  // namespace tercet
