#include <algorithm>
#include <cmath>

#include "client/checks.h"
#include "client/cost.h"
#include "client/encode/scores.h"
#include "client/generate/prompt.h"
#include "client/model_state.h"
#include "core/error.h"

namespace tercet::sdk {
namespace {

constexpr int kLongestDefaultWindow = 1024;

using RowSink = std::function<void(std::size_t position, std::span<const float> logits)>;

/// Gives `sink` the logits that follow each token of `prompt`, and adds the request to `cost`.
void score_rows(const Pipeline& model, const Prompt& prompt, const RowSink& sink, Cost& cost) {
  const Stopwatch stopwatch;
  const std::size_t width = model.card().config.vocabulary;
  std::size_t position = 0;
  const SequenceCost sent = model.runner().score(prompt, [&](std::span<const float> rows) {
    for (; rows.size() >= width && position < prompt.ids.size(); rows = rows.subspan(width)) {
      sink(position++, rows.first(width));
    }
    return true;  // Leaving before the padding would tell the parties the true length.
  });
  ensure(position == prompt.ids.size(), "a text of ", prompt.ids.size(), " tokens got logits for ", position);
  Cost own = {.seconds = stopwatch.seconds()};
  add_request(own, sent.total);
  add_cost(cost, own);
}

std::vector<Prompt> cut_windows(const ModelCard& card, std::span<const std::int32_t> ids,
                                const PerplexityOptions& options) {
  const int context = card.config.max_tokens;
  const int length = options.context.value_or(std::min(context, kLongestDefaultWindow));
  if (length < 2 || length > context) {
    fail(ErrorKind::bad_input, "--context is ", length, ", and must be from 2 to the model's context, ",
         context);
  }
  if (options.windows && *options.windows < 1) fail(ErrorKind::bad_input, "--windows must be at least 1");
  if (ids.size() < 2) {
    fail(ErrorKind::bad_input, "perplexity needs a text of at least 2 tokens, and this one has ", ids.size());
  }
  std::vector<Prompt> windows;
  while (ids.size() >= 2 && std::ssize(windows) != options.windows) {
    const auto window = ids.first(std::min<std::size_t>(length, ids.size()));
    windows.push_back(prompt_to_score(card, {window.begin(), window.end()}, length));
    ids = ids.subspan(window.size());
  }
  return windows;
}

}  // namespace

Results<Prediction> Model::logits(std::string_view text, const TokenizeOptions& options) const {
  const ModelCard& card = state_->card();
  require_task(card, Task::score);
  const Prompt prompt = prompt_to_score(card, tokenize(text, options), card.config.max_tokens);
  state_->runner().prepare();

  Results<Prediction> results;
  const auto keep = [&](std::size_t position, std::span<const float> logits) {
    results.records.push_back({prompt.ids[position], {logits.begin(), logits.end()}});
  };
  score_rows(*state_, prompt, keep, results.cost);
  return results;
}

Perplexity Model::perplexity(std::string_view text, const PerplexityOptions& options) const {
  require_task(state_->card(), Task::score);
  const std::vector<Prompt> windows = cut_windows(state_->card(), tokenize(text), options);
  state_->runner().prepare();

  Progress progress = {.activity = "scoring", .unit = Progress::Unit::tokens};
  for (const Prompt& window : windows) progress.total += window.ids.size() - 1;
  state_->reporter().progress(progress);

  Perplexity result = {.tokens = progress.total, .windows = windows.size()};
  double loss = 0;
  for (const Prompt& window : windows) {
    const auto add_loss = [&](std::size_t position, std::span<const float> logits) {
      if (position + 1 == window.ids.size()) return;
      loss -= log_probability(logits, window.ids[position + 1]);
      ++progress.done;
      state_->reporter().progress(progress);
    };
    score_rows(*state_, window, add_loss, result.cost);
  }
  result.perplexity = std::exp(loss / static_cast<double>(result.tokens));
  return result;
}

}  // namespace tercet::sdk
