#include "tools/command/privacy/profile_text.h"

#include <algorithm>

#include "client/checks.h"
#include "client/encode/record_encoder.h"
#include "core/error.h"
#include "privacy/profile/profile_fit.h"
#include "tools/command/text.h"

namespace tercet {
namespace {

constexpr std::size_t kBatchTokens = 512;

// Dropping a direction of the logits can lose a label, so they keep more than an embedding does.
constexpr double kHeldOfLogits = 0.95;
constexpr double kHeldOfEmbedding = 0.5;

/// Records of like length together. No party sees these lengths, so they need no buckets.
std::vector<Request> batch_by_length(const std::vector<std::vector<Token>>& records) {
  std::vector<std::pair<std::size_t, std::size_t>> order;
  order.reserve(records.size());
  for (const auto& record : records) order.emplace_back(record.size(), order.size());
  std::ranges::sort(order);
  std::vector<Request> requests;
  for (const auto& [length, index] : order) {
    if (requests.empty() || (requests.back().records.size() + 1) * length > kBatchTokens)
      requests.emplace_back();
    requests.back().tokens = static_cast<int>(length);
    requests.back().records.push_back(index);
  }
  return requests;
}

void put_rows(const std::vector<float>& rows, const Request& request, std::size_t records,
              std::vector<double>& all) {
  const std::size_t width = rows.size() / request.records.size();
  all.resize(records * width);
  for (std::size_t i = 0; i < rows.size(); ++i) all[request.records[i / width] * width + i % width] = rows[i];
}

}  // namespace

Observations observe(const FloatModel& model, std::span<const sdk::Record> records,
                     const Reporter& reporter) {
  const ModelCard& card = model.card();
  const Tokenizer tokenizer(card.tokenizer_files);
  const RecordEncoder encoder = {card,
                                 tokenizer,
                                 named_prompt(card, tokenizer),
                                 card.config.max_tokens,
                                 "the model takes",
                                 /*truncate=*/true};
  encoder.check(records, reporter);
  Observations seen;
  for (const sdk::Record& record : records) seen.records.push_back(encoder.encode(record));
  Profiler profiler(model);
  sdk::Progress progress = {"running in cleartext", 0, records.size(), sdk::Progress::Unit::records};
  reporter.progress(progress);
  for (const Request& request : batch_by_length(seen.records)) {
    const ClearResults results = profiler.run(encoder.batch(seen.records, request));
    put_rows(results.logits, request, records.size(), seen.logits);
    put_rows(results.embeddings, request, records.size(), seen.embeddings);
    progress.done += request.records.size();
    reporter.progress(progress);
  }
  seen.heads = profiler.norms();
  return seen;
}

Profile fit_profile(const std::string& name, const ModelCard& card, const Observations& seen,
                    double quantile) {
  const auto fit = [&](const std::vector<double>& results,
                       double held) -> std::optional<privacy::VectorProfile> {
    if (results.empty()) return std::nullopt;
    return privacy::fit_profile(
        results, results.size() / seen.records.size(),
        {.heads = static_cast<std::size_t>(card.config.heads), .quantile = quantile, .held = held});
  };
  return {.model = name,
          .shape = describe_shape(card),
          .records = seen.records.size(),
          .quantile = quantile,
          .logits = fit(seen.logits, kHeldOfLogits),
          .embedding = fit(seen.embeddings, kHeldOfEmbedding)};
}

}  // namespace tercet
