#include "runtime/generate/sequence.h"

#include <algorithm>

#include "core/digest.h"
#include "core/error.h"
#include "core/portable.h"

namespace tercet {
namespace {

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
  const auto& [asked, prompt, most, choice] = *this;
  const auto& [temperature, top_k] = choice;
  return concat(task_name(asked), ' ', prompt, ' ', most, ' ', std::hexfloat, temperature, ' ', top_k);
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

std::vector<Word> prompt_words(const Prompt& prompt) {
  const SequenceShape& shape = prompt.shape;
  ensure(std::ssize(prompt.ids) <= shape.prompt_tokens, "a prompt is longer than its padded length");
  std::vector<Word> secret(shape.prompt_tokens);
  const bool scored = shape.task == Task::score;
  std::copy(prompt.ids.begin(), prompt.ids.end(),
            scored ? secret.begin() : secret.end() - std::ssize(prompt.ids));
  secret.push_back(prompt.ids.size());
  secret.insert(secret.end(), prompt.draws.begin(), prompt.draws.end());
  return secret;
}

std::array<PromptShare, 3> share_prompt(const Prompt& prompt) {
  const SequenceShape& shape = prompt.shape;
  auto [first, second, third] = share_replicated(prompt_words(prompt));
  return {{{shape, std::move(first)}, {shape, std::move(second)}, {shape, std::move(third)}}};
}

std::int32_t reconstruct_token(const ModelCard& card, const std::array<ResultShare, 3>& shares) {
  const int bits = shares[0].bits;
  Word sum = 0;
  for (const ResultShare& share : shares) {
    if (share.bits != bits || bits < 1 || bits > 31 || share.fraction != 0 || share.words.size() != 1) {
      fail(ErrorKind::cheating, "the parties' shares of a token differ in size or format");
    }
    sum += share.words[0];
  }
  const auto id = static_cast<std::int32_t>(low_bits(sum, bits));
  if (id >= card.config.vocabulary) fail(ErrorKind::cheating, "the parties' shares add up to no token");
  return id;
}

}  // namespace tercet
