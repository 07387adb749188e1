#include "runtime/generate/sequence_batch.h"

#include <algorithm>
#include <numeric>

#include "core/fixed_point.h"
#include "models/graph/forward.h"
#include "protocols/meter/wrapped_engine.h"
#include "protocols/rotation_table.h"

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
                         std::string_view client, const SavedCache* saved) {
  ensure((saved != nullptr) == (prompt.shape.past_slots > 0), "a sequence does not match its saved cache");
  planner_.join(id, prompt.shape, client);
  const int slots = prompt.shape.slots();
  ensure(pages_for(prompt.shape) <= free_pages_, "a sequence of ", slots, " slots does not fit the cache");
  sequences_.emplace(id, Sequence{prompt, std::string(request), run_.new_cache(shape_, slots, saved)});
  free_pages_ -= pages_for(prompt.shape);
}

bool SequenceBatch::awaits_words(std::uint64_t id) const {
  const Sequence& sequence = sequences_.at(id);
  const SequenceShape& shape = sequence.prompt.shape;
  return shape.draft > 0 && std::cmp_greater_equal(sequence.filled, shape.prompt_end()) &&
         sequence.hidden.empty();
}

void SequenceBatch::give_words(std::uint64_t id, std::vector<Word> words) {
  ensure(awaits_words(id) && words.size() == sequences_.at(id).prompt.shape.step_words(),
         "a sequence was given words that it does not await");
  sequences_.at(id).hidden = std::move(words);
}

std::size_t SequenceBatch::slots_to_save(std::uint64_t id) const {
  const Sequence& sequence = sequences_.at(id);
  return std::cmp_less(sequence.filled, sequence.prompt.shape.prompt_end()) ? 0 : sequence.filled;
}

std::unique_ptr<SavedCache> SequenceBatch::save(std::uint64_t id) {
  ensure(slots_to_save(id) > 0, "a sequence cannot be saved in its prompt");
  return run_.save(*sequences_.at(id).cache, slots_to_save(id));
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
  extend(step);
  ++steps_;
  for (const StepPart& part : step.parts) {
    sequences_.at(part.id).filled = part.first + part.count;
    sequences_.at(part.id).last_step = steps_;
  }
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
    for (const Word word : sequences_.at(id).hidden) story += concat(' ', word, ' ');
  }
  return story;
}

/// Takes the prompts whose first step this is, and the drafts.
void SequenceBatch::extend(const Step& step) {
  BackendRun::Tasks tasks;
  for (const StepPart& part : step.parts) {
    if (part.begins() || part.is_drafted()) tasks.emplace_back([&] { extend(sequences_.at(part.id), part); });
  }
  if (tasks.empty()) return;
  const Meter::Operation operation(meter_, "padding");
  run_.together(tasks);
}

void SequenceBatch::extend(Sequence& sequence, const StepPart& part) {
  const SequenceShape& shape = part.shape;
  Extension extension = {.first = part.first, .slots = part.count};
  if (part.begins()) {
    sequence.words = run_.input(sequence.prompt.share, sequence.prompt.words());
    extension.slots = shape.prompt_tokens;
    if (part.first > 0) extension.keep = run_.slice(sequence.words, shape.keep_word(), 1);
    // A text to score is padded behind, where no token looks, so its length is the public one.
    if (shape.task != Task::score) extension.length = run_.slice(sequence.words, shape.length_word(), 1);
  } else {
    ensure(!sequence.hidden.empty(), "a drafted step lacks its words");
    const std::vector<std::int64_t> hidden(sequence.hidden.begin(), sequence.hidden.end());
    sequence.hidden.clear();
    sequence.drafted =
        run_.add(run_.slice(sequence.words, shape.pad_word(part.steps_before()), hidden.size()),
                 run_.known(hidden), {});
    extension.keep = run_.slice(sequence.drafted, 2 * part.count, 1);
  }

  const bool rotates = decoder_of(card_).rotation.has_value();
  const bool has_later_extensions = shape.is_kept || shape.draft > 0;
  const bool by_slot = rotates && part.first == 0 && !(has_later_extensions && run_.is_exact());
  extension.by_slot = by_slot && has_later_extensions;
  const int bits = index_bits(rotates ? rotation_table_rows(shape_.most_slots) : card_.config.max_tokens);
  sequence.next_position = run_.extend(*sequence.cache, extension, by_slot ? 0 : bits);
  sequence.extended = extension.first + extension.slots;
}

SharedWords SequenceBatch::ids_of(const StepPart& part) const {
  const Sequence& sequence = sequences_.at(part.id);
  if (part.is_in_prompt()) return run_.slice(sequence.words, part.first - part.shape.past_slots, part.count);
  return part.is_drafted() ? run_.slice(sequence.drafted, 0, part.count) : sequence.newest;
}

/// Nothing if all are slots. The slots of an extension that count are its last, so padding may have any
/// position.
SharedWords SequenceBatch::positions_of(const Step& step) const {
  const auto is_by_slot = [&](const StepPart& part) {
    return sequences_.at(part.id).next_position.size() == 0;
  };
  if (std::ranges::all_of(step.parts, is_by_slot)) return {};
  std::vector<SharedWords> positions;
  for (const StepPart& part : step.parts) {
    const Sequence& sequence = sequences_.at(part.id);
    std::vector<std::int64_t> offsets(part.count);
    std::iota(offsets.begin(), offsets.end(),
              static_cast<std::int64_t>(part.first - (is_by_slot(part) ? 0 : sequence.extended)));
    const SharedWords known = run_.known(offsets);
    positions.push_back(is_by_slot(part) ? known : run_.add(known, sequence.next_position, each_row(1)));
  }
  return run_.join(positions);
}

std::optional<Value> SequenceBatch::run_model(const Step& step) {
  std::vector<SharedWords> ids;
  std::vector<Stretch> stretches;
  std::size_t slots = 0;
  for (const StepPart& part : step.parts) {
    ids.push_back(ids_of(part));
    stretches.push_back({sequences_.at(part.id).cache.get(), part.first, part.count});
    slots = std::max(slots, part.first + part.count);
  }
  const SharedWords positions = positions_of(step);
  const bool rotates = decoder_of(card_).rotation.has_value();
  if (rotates) {
    const Meter::Operation operation(positions.size() > 0 ? meter_ : nullptr, "padding");
    run_.place(positions, slots);
  }
  const Value joined = run_.ids(run_.join(ids));
  WrappedEngine metered(run_.engine(), meter_);
  return decode(metered, card_, {joined, rotates ? joined : run_.ids(positions), stretches, step.wanted});
}

/// Sequences that sample alike are one tensor, and one reply in the place of the first.
std::vector<StepResult> SequenceBatch::answer(Step& step, const Value& logits) {
  std::vector<StepResult> results = step.keep_answered();
  const std::vector<std::vector<std::size_t>> groups = step.sampling_groups();
  std::vector<SharedWords> tokens(groups.size());
  const auto deliver_tokens = [&](std::size_t index) {
    const std::vector<std::size_t>& group = groups[index];
    const ResultShare all = run_.deliver(tokens[index], index_bits(card_.config.vocabulary));
    std::vector<std::size_t> owners;
    for (const std::size_t i : group) {
      results[i].share.bits = all.bits;
      owners.insert(owners.end(), step.parts[i].logits.size(), i);
    }
    for (std::size_t word = 0; word < all.words.size(); ++word)
      results[owners[word % owners.size()]].share.words.push_back(all.words[word]);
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
    const Sequence& sequence = sequences_.at(part.id);
    rows.insert(rows.end(), part.logits.begin(), part.logits.end());
    draws.push_back(part.is_drafted()
                        ? run_.slice(sequence.drafted, part.count, part.count)
                        : run_.slice(sequence.words, part.shape.draw_word(part.steps_before()), 1));
  }
  SharedWords tokens = run_.sample(run_.engine().take_tokens(logits, rows),
                                   step.parts[group.front()].shape.sampling, run_.join(draws));
  std::size_t row = 0;
  for (const std::size_t i : group) {
    sequences_.at(step.parts[i].id).newest = run_.slice(tokens, row, 1);
    row += step.parts[i].logits.size();
  }
  return tokens;
}

}  // namespace tercet
