#include "runtime/generate/sequence_batch.h"

#include <numeric>

#include "core/fixed_point.h"
#include "models/graph/forward.h"
#include "protocols/meter/wrapped_engine.h"

namespace tercet {

KvShape kv_shape(const ModelCard& card) {
  return {.layers = static_cast<std::size_t>(card.config.layers),
          .key_heads = static_cast<std::size_t>(decoder_of(card).key_heads),
          .head_width = static_cast<std::size_t>(decoder_of(card).head_width),
          .most_slots = most_slots(card)};
}

SequenceBatch::SequenceBatch(BackendRun& run, const ModelCard& card, std::size_t pages, Meter* meter)
    : run_(run),
      card_(card),
      shape_(kv_shape(card)),
      meter_(meter),
      planner_(card,
               [&run, &card](const Sampling& sampling) {
                 return run.sampling_bits(card.plan.tensor("logits"), card.config.vocabulary, sampling);
               }),
      free_pages_(pages) {}

void SequenceBatch::join(std::uint64_t id, const PromptShare& prompt, std::string_view request,
                         std::string_view client) {
  planner_.join(id, prompt.shape, client);
  const int slots = prompt.shape.slots();
  ensure(pages_for(prompt.shape) <= free_pages_, "a sequence of ", slots, " slots does not fit the cache");
  sequences_.emplace(id, Sequence{prompt, std::string(request), run_.new_cache(shape_, slots)});
  free_pages_ -= pages_for(prompt.shape);
}

void SequenceBatch::leave(std::uint64_t id) {
  planner_.leave(id);
  if (const auto gone = sequences_.extract(id)) free_pages_ += pages_for(gone.mapped().prompt.shape);
}

std::vector<StepResult> SequenceBatch::step(std::span<const std::uint64_t> ids) {
  Step step = planner_.next(ids);
  if (step.parts.empty()) return {};
  // The schedule comes from one party, which could have given each of the others a different one.
  run_.agree([&] { return story_of(step); });
  begin(step);
  if (const std::optional<Value> logits = run_model(step)) return answer(step, *logits);
  // The client that these products serve may leave before it has a result.
  run_.verify();
  return {};
}

/// All that decides what a step computes, and for whom. Were the requests left out, the schedule could pair
/// two clients' prompts, and comparing their shares would tell whether they are equal.
std::string SequenceBatch::story_of(const Step& step) const {
  std::string story;
  for (const auto& [id, shape, first, count, logits] : step.parts) {
    const std::string& request = sequences_.at(id).request;
    story += concat(id, ' ', shape.canonical(), ' ', first, ' ', count, ' ', request.size(), ' ', request);
  }
  return story;
}

/// Takes the prompts whose first step this is.
void SequenceBatch::begin(const Step& step) {
  const int position_bits = decoder_of(card_).rotation ? 0 : index_bits(card_.config.max_tokens);
  BackendRun::Tasks tasks;
  for (const StepPart& part : step.parts) {
    if (part.first != 0) continue;
    tasks.emplace_back([&] {
      Sequence& sequence = sequences_.at(part.id);
      sequence.words = run_.input(sequence.prompt.share, sequence.prompt.words());
      // A text to score is padded behind, where no token looks, so its length is the public one.
      std::optional<SharedWords> length;
      if (part.shape.task != Task::score) length = run_.slice(sequence.words, part.prompt_slots(), 1);
      sequence.length = run_.mask_prompt(*sequence.cache, part.prompt_slots(), length, position_bits);
    });
  }
  if (tasks.empty()) return;
  const Meter::Operation operation(meter_, "padding");
  run_.together(tasks);
}

std::optional<Value> SequenceBatch::run_model(const Step& step) {
  const DecoderConfig& decoder = decoder_of(card_);
  std::vector<SharedWords> ids;
  std::vector<SharedWords> positions;
  std::vector<Stretch> stretches;
  for (const StepPart& part : step.parts) {
    const Sequence& sequence = sequences_.at(part.id);
    ids.push_back(part.first < part.prompt_slots() ? run_.slice(sequence.words, part.first, part.count)
                                                   : sequence.newest);
    stretches.push_back({sequence.cache.get(), part.first, part.count});
    if (decoder.rotation) continue;
    // A token's position is its slot less the padding, which is secret. The padding's own wrap round.
    std::vector<std::int64_t> from_the_end(part.count);
    std::iota(from_the_end.begin(), from_the_end.end(),
              static_cast<std::int64_t>(part.first) - part.shape.prompt_tokens);
    positions.push_back(run_.add(run_.known(from_the_end), sequence.length, each_row(1)));
  }
  const Value joined = run_.ids(run_.join(ids));
  WrappedEngine metered(run_.engine(), meter_);
  return decode(
      metered, card_,
      {joined, positions.empty() ? joined : run_.ids(run_.join(positions)), stretches, step.wanted});
}

/// Sequences that sample alike are one tensor, and one reply in the place of the first.
std::vector<StepResult> SequenceBatch::answer(Step& step, const Value& logits) {
  std::vector<StepResult> results = step.keep_answered();
  const std::vector<std::vector<std::size_t>> groups = step.sampling_groups();
  std::vector<SharedWords> tokens(groups.size());
  const auto deliver_tokens = [&](std::size_t index) {
    const std::vector<std::size_t>& group = groups[index];
    const ResultShare all = run_.deliver(tokens[index], index_bits(card_.config.vocabulary));
    for (const std::size_t i : group) results[i].share.bits = all.bits;
    for (std::size_t word = 0; word < all.words.size(); ++word)
      results[group[word % group.size()]].share.words.push_back(all.words[word]);
  };
  std::vector<BackendRun::Reply> replies;
  for (std::size_t i = 0, next = 0; i < results.size(); ++i) {
    if (step.parts[i].shape.task == Task::score) {
      replies.push_back({.deliver = [&, i] {
        Engine& engine = run_.engine();
        results[i].share =
            run_.deliver(finish_logits(engine, engine.take_tokens(logits, step.parts[i].logits)));
      }});
    } else if (next < groups.size() && groups[next].front() == i) {
      replies.push_back({[&, next] { tokens[next] = choose_tokens(step, groups[next], logits); },
                         [&, next] { deliver_tokens(next); }});
      ++next;
    }
  }
  run_.reply(replies, logits.shape().size());
  return results;
}

SharedWords SequenceBatch::choose_tokens(const Step& step, const std::vector<std::size_t>& group,
                                         const Value& logits) {
  std::vector<std::size_t> rows;
  std::vector<SharedWords> draws;
  for (const std::size_t i : group) {
    const StepPart& part = step.parts[i];
    rows.push_back(part.logits.front());
    draws.push_back(run_.slice(sequences_.at(part.id).words, part.draw(), 1));
  }
  SharedWords tokens = run_.sample(run_.engine().take_tokens(logits, rows),
                                   step.parts[group.front()].shape.sampling, run_.join(draws));
  for (std::size_t row = 0; row < group.size(); ++row)
    sequences_.at(step.parts[group[row]].id).newest = run_.slice(tokens, row, 1);
  return tokens;
}

}  // namespace tercet
