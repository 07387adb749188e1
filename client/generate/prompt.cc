#include "client/generate/prompt.h"

#include <algorithm>
#include <utility>

#include "client/checks.h"
#include "client/encode/batching.h"
#include "client/generate/stop_strings.h"
#include "core/error.h"

namespace tercet {
namespace {

/// Options that mean the same give the same setting, so that the parties can sample them together.
Sampling to_sampling(const ModelCard& card, const sdk::GenerateOptions& options) {
  const bool is_cold = options.temperature >= 0 && options.temperature < kLeastTemperature;
  if (is_cold || options.top_k == 1) return {};
  return {options.temperature, options.top_k >= card.config.vocabulary ? 0 : options.top_k};
}

}  // namespace

void check_generation(const ModelCard& card, const sdk::GenerateOptions& options) {
  require_task(card, Task::generate);
  check_pad_to(card, options.pad_to);
  if (options.max_tokens < 1) fail(ErrorKind::bad_input, "option `max_tokens` must be at least 1");
  if (options.draft_tokens && options.draft.empty())
    fail(ErrorKind::bad_input, "option `draft_tokens` needs option `draft`");
  if (options.draft_tokens && (*options.draft_tokens < 1 || *options.draft_tokens > kMostDraft))
    fail(ErrorKind::bad_input, "option `draft_tokens` must be from 1 to ", kMostDraft);
  check_sequence(card, {.prompt_tokens = 1,
                        .new_tokens = 1,
                        .sampling = to_sampling(card, options),
                        .draft = options.draft.empty() ? 0 : 1});
  check_stop_strings(options.stop);
}

Prompt prompt_to_continue(const ModelCard& card, std::vector<std::int32_t> ids,
                          const sdk::GenerateOptions& options, std::size_t counted) {
  // Where a tokenizer adds no start token, a text begins after the end of another, as GPT-2 was trained.
  if (ids.empty() && card.decoder && !card.decoder->stop_ids.empty()) ids = {card.decoder->stop_ids.front()};
  if (ids.empty())
    fail(ErrorKind::bad_input, "the prompt is empty, and the model has no token to start with");

  const int context = card.config.max_tokens;
  const char* has = counted > ids.size() ? "the prompt counts as " : "the prompt has ";
  counted = std::max(counted, ids.size());
  if (std::cmp_greater_equal(counted, context)) {
    fail(Reason::too_long, has, counted, " tokens, and the model's context is ", context,
         ", reply included. Shorten the prompt.");
  }
  const auto length = static_cast<int>(counted);
  const int padded = options.pad_to.value_or(bucket_for(length, context));
  if (length > padded) {
    fail(Reason::too_long, has, length, " tokens, and option `pad_to` allows at most ", padded,
         ". Shorten the prompt, or raise option `pad_to`.");
  }

  const int shortest = options.pad_to ? 1 : shortest_in_bucket(padded, context);
  const SequenceShape shape = {.task = Task::generate,
                               .prompt_tokens = padded,
                               .new_tokens = std::min(options.max_tokens, context - shortest),
                               .sampling = to_sampling(card, options)};
  Prompt prompt = {shape, std::move(ids), make_draws(options.seed, shape.new_tokens)};
  check_prompt(card, prompt);
  return prompt;
}

Prompt prompt_to_score(const ModelCard& card, std::vector<std::int32_t> ids, int most_tokens) {
  if (ids.empty()) fail(ErrorKind::bad_input, "the text has no tokens");
  if (std::ssize(ids) > most_tokens) {
    fail(Reason::too_long, "the text has ", ids.size(), " tokens, and the model's context is ", most_tokens,
         ". Shorten the text.");
  }
  const int padded = bucket_for(static_cast<int>(ids.size()), most_tokens);
  Prompt prompt = {.shape = {.task = Task::score, .prompt_tokens = padded}, .ids = std::move(ids)};
  check_prompt(card, prompt);
  return prompt;
}

}  // namespace tercet
