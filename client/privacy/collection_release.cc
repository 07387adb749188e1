#include <algorithm>
#include <array>
#include <cmath>

#include "client/cost.h"
#include "client/encode/text_prompt.h"
#include "client/privacy/collection_state.h"
#include "client/privacy/privacy_terms.h"
#include "core/error.h"
#include "models/tokenizer/spellings.h"

namespace tercet::sdk {
namespace {

bool gives_embedding(Statistic statistic) {
  return statistic == Statistic::mean || statistic == Statistic::attention;
}

/// An option that was ignored would spend the budget on another question than the one that was meant.
void check_options(Statistic statistic, const ReleaseOptions& options) {
  if (!gives_embedding(statistic) && is_chosen(options.clipping)) {
    fail(ErrorKind::bad_input,
         "--clip, --noise, --keep and --profile are for the statistics mean and attention");
  }
  if (statistic != Statistic::terms && (options.cap || options.repeats)) {
    fail(ErrorKind::bad_input, "option `cap` and option `repeats` are for the statistic terms");
  }
  if (statistic != Statistic::attention &&
      (!options.query.empty() || options.public_query || options.temperature || options.saturation)) {
    fail(ErrorKind::bad_input,
         "option `query`, option `public_query`, option `temperature` and option `saturation` are for the "
         "statistic attention");
  }
  if (statistic == Statistic::attention && options.query.empty()) {
    fail(ErrorKind::bad_input,
         "the statistic attention needs option `query`, a text to which it compares the records");
  }
}

std::vector<std::int32_t> query_ids(const ModelCard& card, const Tokenizer& tokenizer,
                                    const std::string& text) {
  const ModelConfig& config = card.config;
  const TextPrompt prompt = query_prompt(card, tokenizer);
  if (prompt.pooled_from > 0) {
    fail(ErrorKind::bad_input,
         "attention is not supported with a model that leaves its query's prompt out of the mean "
         "(include_prompt). Release the mean instead.");
  }
  std::vector<std::int32_t> ids = token_ids(tokenizer, prompt.before(text, tokenizer), {});
  if (std::ssize(ids) > config.max_tokens) {
    fail(Reason::too_long, "option `query` has ", ids.size(), " tokens, and the model takes at most ",
         config.max_tokens, ". Shorten it.");
  }
  return ids;
}

privacy::Query make_query(const RemoteCollection& collection, const Tokenizer& tokenizer, Statistic statistic,
                          const ReleaseOptions& options) {
  using enum privacy::Statistic;
  const ModelConfig& config = collection.card.config;
  privacy::Query query = {
      .statistic = std::array{labels, mean, terms, attention}.at(static_cast<std::size_t>(statistic))};
  if (gives_embedding(statistic)) {
    query.clipping = make_clipping(options.clipping, collection.card, Task::embed,
                                   config.normalize ? 1 : std::sqrt(config.embedding_width()));
  }
  query.term_cap = options.cap.value_or(std::min(query.term_cap, collection.settings.layout.tokens));
  query.term_repeats = options.repeats.value_or(query.term_repeats);
  if (statistic == Statistic::attention)
    query.query_ids = query_ids(collection.card, tokenizer, options.query);
  query.temperature = options.temperature.value_or(query.temperature);
  query.saturation = options.saturation.value_or(query.saturation);
  return query;
}

std::vector<Count> label_counts(const ModelCard& card, const std::vector<double>& values) {
  std::vector<Count> counts;
  counts.reserve(values.size());
  for (std::int32_t id = 0; id < std::ssize(values); ++id)
    counts.push_back({card.labels.at(id), id, values[id]});
  return counts;
}

std::vector<Count> term_counts(const Spellings& spellings, const std::vector<double>& values) {
  std::vector<Count> counts;
  for (std::int32_t id = 0; id < std::ssize(values); ++id) {
    if (spellings.has(id)) counts.push_back({spellings.spell(id, /*first=*/true), id, values[id]});
  }
  std::sort(counts.begin(), counts.end(), [](const Count& left, const Count& right) {
    return std::pair(-left.count, left.id) < std::pair(-right.count, right.id);
  });
  return counts;
}

/// Each count's noise exceeds z deviations with a chance below exp(−z² / 2), and here those add up to 1/20.
double noise_threshold(double noise_std, std::size_t counts) {
  return noise_std * std::sqrt(2 * std::log(20.0 * static_cast<double>(counts)));
}

}  // namespace

Release Collection::release(Statistic statistic, const Promise& promise,
                            const ReleaseOptions& options) const {
  const RemoteCollection& collection = state_->remote;
  check_options(statistic, options);
  privacy::Query query = make_query(collection, state_->tokenizer, statistic, options);
  // Local parties hide nothing from this machine, and their client has a new key each time.
  query.is_public = options.public_query || !Internals::of(state_->client).is_remote();
  query.promise = checked_promise(promise, state_->reporter());
  (void)plan_release(collection.card, collection.settings.layout, query);
  if (statistic == Statistic::attention) state_->prepare_model();

  if (is_weaker(collection.settings.protocol, collection.protocol)) {
    state_->reporter().notice(concat(protocol_name(collection.protocol),
                                     " checks this release, but not the records that were added under ",
                                     protocol_name(collection.settings.protocol), " or its equals"));
  }

  const Stopwatch stopwatch;
  std::string request_id = options.request_id;
  NoisedResult result = tercet::release(state_->trios(), *state_, query, request_id);
  Release release = {.weight = result.answer.weight,
                     .privacy = describe_privacy(query, result.answer),
                     .records = result.records,
                     .repeated = result.repeated,
                     .budget = describe_budget(collection.settings.budget, result.spending),
                     .cost = {.seconds = stopwatch.seconds()},
                     .request_id = request_id};
  add_request(release.cost, result.traffic);
  if (gives_embedding(statistic)) {
    release.embedding = std::move(result.answer.values);
  } else {
    release.counts = statistic == Statistic::labels
                         ? label_counts(collection.card, result.answer.values)
                         : term_counts(*state_->tokenizer.spellings(), result.answer.values);
    release.threshold = noise_threshold(release.privacy.noise_std, release.counts.size());
  }
  return release;
}

}  // namespace tercet::sdk
