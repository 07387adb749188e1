#include "runtime/generate/sequence.h"

#include <algorithm>
#include <utility>

#include "core/digest.h"
#include "core/error.h"
#include "core/portable.h"

namespace tercet {
namespace {

/// The parties wait for the client in each, so this bounds how long it can hold its place.
constexpr int kMostDraftedSteps = 256;

void check_sampling(const Sampling& sampling) {
  const bool usable = sampling.temperature >= kLeastTemperature && sampling.temperature <= kMostTemperature;
  if (sampling.temperature != 0 && !usable) {
    fail(ErrorKind::bad_input, "the temperature must be 0, or from ", kLeastTemperature, " to ",
         kMostTemperature);
  }
  if (sampling.top_k < 0 || sampling.top_k > kMostTopK) {
    fail(ErrorKind::bad_input, "top-k must be from 1 to ", kMostTopK, ", or 0 for every token");
  }
}

}  // namespace

std::string SequenceShape::canonical() const {
  // A field that is added but not named here does not compile.
  const auto& [asked, prompt, most, choice, kept, past, drafted] = *this;
  const auto& [temperature, top_k] = choice;
  return concat(task_name(asked), ' ', prompt, ' ', most, ' ', std::hexfloat, temperature, ' ', top_k, ' ',
                kept, ' ', past, ' ', drafted);
}

void check_sequence(const ModelCard& card, const SequenceShape& shape) {
  card.require(shape.task);
  if (!card.decoder) fail(ErrorKind::bad_input, "this model is an encoder, and takes whole records");
  const int context = card.config.max_tokens;
  if (shape.prompt_tokens < 1) fail(ErrorKind::bad_input, "the prompt has no tokens");
  if (shape.prompt_tokens > context) {
    fail(Reason::too_long, "the prompt has ", shape.prompt_tokens, " tokens, and the model's context is ",
         context);
  }
  if (shape.task == Task::score ? shape.new_tokens != 0
                                : shape.new_tokens < 1 || shape.new_tokens > context) {
    fail(ErrorKind::bad_input, "cannot ", task_name(shape.task), " with ", shape.new_tokens,
         " new tokens in a context of ", context);
  }
  check_sampling(shape.sampling);
  if (shape.draft < 0 || shape.draft > (shape.task == Task::generate ? kMostDraft : 0))
    fail(ErrorKind::bad_input, "a reply's draft may have from 0 to ", kMostDraft, " tokens");
  if (shape.draft > 0 && shape.new_tokens > kMostDraftedSteps)
    fail(ErrorKind::bad_input, "a request with drafts may have at most ", kMostDraftedSteps, " steps");
  if (shape.draft > 0 && shape.sampling.top_k > kMostDraftedTopK)
    fail(ErrorKind::bad_input, "with option `draft`, option `top_k` may be at most ", kMostDraftedTopK);
  if (shape.past_slots < 0 || shape.past_slots > 2 * context ||
      std::cmp_greater(shape.slots(), most_slots(card))) {
    fail(ErrorKind::bad_input, "a request to this model may have at most ", most_slots(card),
         " slots, with those of its drafts and of the cache that it continues");
  }
}

void check_prompt(const ModelCard& card, const Prompt& prompt) {
  check_sequence(card, prompt.shape);
  if (prompt.ids.empty() || std::ssize(prompt.ids) > prompt.shape.prompt_tokens ||
      std::ssize(prompt.draws) != prompt.shape.new_tokens) {
    fail(ErrorKind::bad_input, "the prompt does not have its stated shape");
  }
  const auto is_outside = [&](std::int32_t id) { return id < 0 || id >= card.config.vocabulary; };
  if (std::any_of(prompt.ids.begin(), prompt.ids.end(), is_outside)) {
    fail(ErrorKind::bad_input, "the tokenizer gave an id beyond the model's ", card.config.vocabulary,
         " tokens");
  }
}

std::vector<std::uint32_t> make_draws(std::optional<std::uint64_t> seed, int count) {
  const Key key = seed ? Key(Sha256().add(concat("tercet draws ", *seed)).finish()) : Key::random();
  std::vector<std::uint32_t> draws;
  for (const Word word : expand(Component{key, {}}, count)) {
    draws.push_back(static_cast<std::uint32_t>(low_bits(word, kDrawBits)));
  }
  return draws;
}

StepPads::StepPads(const SequenceShape& shape)
    : step_words_(shape.step_words()), pads_(step_words_ * std::max(0, shape.new_tokens - 1)) {
  if (!pads_.empty()) random_bytes(std::as_writable_bytes(std::span(pads_)));
}

std::vector<Word> StepPads::hide(const DraftStep& step) {
  std::vector<Word> words(step.ids.begin(), step.ids.end());
  words.insert(words.end(), step.draws.begin(), step.draws.end());
  words.push_back(step.keep);
  ensure(words.size() == step_words_ && used_ < pads_.size(), "a step does not have its request's shape");
  for (Word& word : words) word -= pads_[used_++];
  return words;
}

std::vector<Word> prompt_words(const Prompt& prompt, std::span<const Word> pads) {
  const SequenceShape& shape = prompt.shape;
  ensure(std::ssize(prompt.ids) <= shape.prompt_tokens, "a prompt is longer than its padded length");
  std::vector<Word> secret(shape.prompt_tokens);
  const bool scored = shape.task == Task::score;
  std::copy(prompt.ids.begin(), prompt.ids.end(),
            scored ? secret.begin() : secret.end() - std::ssize(prompt.ids));
  secret.push_back(prompt.ids.size());
  secret.insert(secret.end(), prompt.draws.begin(), prompt.draws.end());
  if (shape.past_slots > 0) secret.push_back(prompt.keep);
  secret.insert(secret.end(), pads.begin(), pads.end());
  return secret;
}

std::array<PromptShare, 3> share_prompt(const Prompt& prompt, std::span<const Word> pads) {
  const SequenceShape& shape = prompt.shape;
  auto [first, second, third] = share_replicated(prompt_words(prompt, pads));
  return {{{shape, std::move(first)}, {shape, std::move(second)}, {shape, std::move(third)}}};
}

std::vector<std::int32_t> reconstruct_tokens(const ModelCard& card, const std::array<ResultShare, 3>& shares,
                                             std::size_t count) {
  const int bits = shares[0].bits;
  for (const ResultShare& share : shares) {
    if (share.bits != bits || bits < 1 || bits > 31 || share.fraction != 0 || share.words.size() != count) {
      fail(ErrorKind::cheating, "the parties' shares of a token differ in size or format");
    }
  }
  std::vector<std::int32_t> ids(count);
  for (std::size_t i = 0; i < count; ++i) {
    ids[i] = static_cast<std::int32_t>(
        low_bits(shares[0].words[i] + shares[1].words[i] + shares[2].words[i], bits));
    if (ids[i] >= card.config.vocabulary) fail(ErrorKind::cheating, "the parties' shares add up to no token");
  }
  return ids;
}

std::int32_t reconstruct_token(const ModelCard& card, const std::array<ResultShare, 3>& shares) {
  return reconstruct_tokens(card, shares, 1).front();
}

}  // namespace tercet
