#include "models/decoder_batch.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "models/decoder.h"
#include "protocols/masked/sampling.h"
#include "protocols/meter/wrapped_engine.h"

namespace tercet {
namespace {

using masked::Terms;

/// A step takes at most this many tokens of prompts, and fewer where they would give a layer more scores than
/// this. So a step's memory is bounded, and a long prompt holds up other sequences only briefly.
constexpr std::size_t kPromptTokensPerStep = 128;
constexpr std::size_t kScoresPerStep = std::size_t{1} << 22;

/// And it samples for only as many sequences as send a gibibyte between them. A top-k of hundreds can reach
/// that.
constexpr std::size_t kSamplingBitsPerStep = std::size_t{1} << 33;

const DecoderConfig& decoder_of(const ModelCard& card) {
  if (!card.decoder) fail(ErrorKind::bad_input, "this model is an encoder, and cannot generate");
  return *card.decoder;
}

}  // namespace

masked::CacheShape cache_shape(const ModelCard& card) {
  return {.layers = static_cast<std::size_t>(card.config.layers),
          .key_heads = static_cast<std::size_t>(decoder_of(card).key_heads),
          .head_width = static_cast<std::size_t>(decoder_of(card).head_width),
          .most_slots = 2 * static_cast<std::size_t>(card.config.max_tokens)};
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
      pool_(session.device(), cache_shape(card), pages) {}

void DecoderBatch::join(std::uint64_t id, const PromptShare& prompt) {
  check_sequence(card_, prompt.shape);
  // A party's first component is its additive term.
  Buffer input = expand(session_.device(), prompt.share, prompt.words())[0];
  const auto [place, is_new] = sequences_.try_emplace(id, pool_, prompt.shape);
  ensure(is_new, "a sequence joined its batch twice");
  place->second.input = std::move(input);
}

void DecoderBatch::leave(std::uint64_t id) {
  sequences_.erase(id);
}

std::vector<StepResult> DecoderBatch::step(std::span<const std::uint64_t> ids) {
  std::vector<Turn> turns = plan_turns(ids);
  if (turns.empty()) return {};
  session_.for_each(turns.size(), [&](std::size_t i) {
    if (turns[i].sequence->filled != 0) return;
    const Meter::Operation operation(meter_, "padding");
    mask_padding(*turns[i].sequence);
  });
  const std::optional<Value> logits = run_model(turns);
  if (!logits) return {};

  std::erase_if(turns, [](const Turn& turn) { return turn.logits.empty(); });
  std::vector<StepResult> results;
  results.reserve(turns.size());
  for (const Turn& turn : turns) {
    results.push_back(
        {.sequence = turn.id, .last = std::cmp_equal(turn.sequence->filled, turn.sequence->shape.slots())});
  }
  const bool samples = std::ranges::any_of(
      turns, [](const Turn& turn) { return turn.sequence->shape.task == Task::generate; });
  const Meter::Operation operation(meter_, samples ? "sample" : "finish");
  session_.together({[&] { choose_tokens(turns, *logits, results); },
                     [&] {
                       session_.for_each(turns.size(), [&](std::size_t i) {
                         if (turns[i].sequence->shape.task != Task::score) return;
                         results[i].share = engine_.deliver(
                             finish_logits(engine_, engine_.take_tokens(*logits, turns[i].logits)));
                       });
                     }});
  return results;
}

/// Those that have waited longest come first.
std::vector<DecoderBatch::Turn> DecoderBatch::within_sampling_budget(std::span<const std::uint64_t> ids) {
  std::vector<Turn> turns;
  for (const std::uint64_t id : ids) {
    const auto found = sequences_.find(id);
    ensure(found != sequences_.end() && std::cmp_less(found->second.filled, found->second.shape.slots()) &&
               std::count(ids.begin(), ids.end(), id) == 1,
           "a step names a sequence that is not waiting for one");
    turns.push_back({id, &found->second});
  }
  std::stable_sort(turns.begin(), turns.end(), [](const Turn& a, const Turn& b) {
    return a.sequence->passed_over > b.sequence->passed_over;
  });

  std::vector<Turn> chosen;
  std::size_t bits = 0;
  for (const Turn& turn : turns) {
    Sequence& sequence = *turn.sequence;
    if (sequence.shape.task == Task::generate) {
      sequence.passed_over = bits < kSamplingBitsPerStep ? 0 : sequence.passed_over + 1;
      if (sequence.passed_over > 0) continue;
      const Cost cost =
          masked::sample_cost({card_.plan.tensor("logits"), static_cast<std::size_t>(card_.config.vocabulary),
                               sequence.shape.sampling});
      bits += cost.online_bits + cost.offline_bits;
    }
    chosen.push_back(turn);
  }
  return chosen;
}

std::vector<DecoderBatch::Turn> DecoderBatch::plan_turns(std::span<const std::uint64_t> ids) {
  std::vector<Turn> turns;
  std::size_t tokens = 0;
  std::size_t scores = 0;
  for (const Turn& turn : within_sampling_budget(ids)) {
    Sequence& sequence = *turn.sequence;
    std::size_t count = sequence.filled < sequence.prompt_slots() ? 0 : 1;
    while (sequence.filled + count < sequence.prompt_slots() && tokens < kPromptTokensPerStep &&
           scores < kScoresPerStep) {
      ++count;
      ++tokens;
      scores += card_.config.heads * (sequence.filled + count);
    }
    if (count > 0) turns.push_back({turn.id, &sequence, count});
  }
  return turns;
}

void DecoderBatch::mask_padding(Sequence& sequence) {
  const masked::Local local = session_.local();
  const std::size_t slots = sequence.prompt_slots();
  // A text to score is padded behind, where no token looks, so its length is the public one.
  const masked::Operand from_the_end = sequence.shape.task == Task::score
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
  std::iota(from_the_end.begin(), from_the_end.end(), turn.sequence->filled - turn.sequence->prompt_slots());
  return local.add(as_terms(local.known(from_the_end)), turn.sequence->length, masked::each_row(1));
}

std::optional<Value> DecoderBatch::run_model(std::vector<Turn>& turns) {
  const DecoderConfig& decoder = decoder_of(card_);
  std::vector<Terms> ids;
  std::vector<Terms> places;
  std::vector<Stretch> stretches;
  std::vector<std::size_t> wanted;
  std::size_t tokens = 0;
  for (Turn& turn : turns) {
    Sequence& sequence = *turn.sequence;
    ids.push_back(sequence.filled < sequence.prompt_slots() ? sequence.words(sequence.filled, turn.count)
                                                            : sequence.newest);
    if (!decoder.rotation) places.push_back(positions(turn));
    stretches.push_back({&sequence.cache, sequence.filled, turn.count});
    for (std::size_t i = 0; i < turn.count; ++i, ++tokens) {
      if (++sequence.filled < sequence.prompt_slots() && sequence.shape.task == Task::generate) continue;
      turn.logits.push_back(wanted.size());
      wanted.push_back(tokens);
    }
  }
  const Value joined = masked::MaskedEngine::ids(session_.local().join(ids));
  WrappedEngine metered(engine_, meter_);
  return decode(metered, card_.config, decoder,
                {joined, places.empty() ? joined : masked::MaskedEngine::ids(session_.local().join(places)),
                 stretches, wanted});
}

/// Sequences that sample alike are one tensor, and all share their rounds.
void DecoderBatch::choose_tokens(const std::vector<Turn>& turns, const Value& logits,
                                 std::vector<StepResult>& results) {
  std::vector<std::vector<std::size_t>> groups;
  for (std::size_t i = 0; i < turns.size(); ++i) {
    const SequenceShape& shape = turns[i].sequence->shape;
    if (shape.task != Task::generate) continue;
    const auto alike = std::find_if(groups.begin(), groups.end(), [&](const auto& group) {
      return turns[group.front()].sequence->shape.sampling == shape.sampling;
    });
    (alike == groups.end() ? groups.emplace_back() : *alike).push_back(i);
  }

  session_.for_each(groups.size(), [&](std::size_t index) {
    const std::vector<std::size_t>& group = groups[index];
    std::vector<std::size_t> rows;
    std::vector<Terms> draws;
    for (const std::size_t i : group) {
      rows.push_back(turns[i].logits.front());
      // The draws follow the prompt and its length, and the first is used when the prompt has been filled.
      draws.push_back(turns[i].sequence->words(turns[i].sequence->filled + 1, 1));
    }
    const masked::Masked tokens =
        engine_.sample(engine_.take_tokens(logits, rows), turns[group.front()].sequence->shape.sampling,
                       session_.local().join(draws));
    const ResultShare shares = engine_.deliver(tokens, tokens.ring);
    for (std::size_t row = 0; row < group.size(); ++row) {
      turns[group[row]].sequence->newest = as_terms(masked::Masked{tokens.words.slice(row, 1), tokens.ring});
      results[group[row]].share = {shares.bits, 0, {shares.words[row]}};
    }
  });
}

}  // namespace tercet
