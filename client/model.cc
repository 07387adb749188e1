#include <algorithm>

#include "client/checks.h"
#include "client/encode/entities.h"
#include "client/encode/scores.h"
#include "client/model_state.h"
#include "core/error.h"
#include "models/publishing.h"

namespace tercet::sdk {
namespace {

template <class Result>
using Streaming = Cost (Model::*)(const std::vector<Record>&, const Sink<Result>&, const RunOptions&) const;

template <class Result>
Results<Result> collect(const Model& model, Streaming<Result> call, const std::vector<Record>& records,
                        const RunOptions& options) {
  Results<Result> results;
  results.records.resize(records.size());
  const auto keep = [&](std::size_t index, Result result) { results.records[index] = std::move(result); };
  results.cost = (model.*call)(records, keep, options);
  return results;
}

}  // namespace

ModelInfo describe(const ModelCard& card) {
  ModelInfo info = {.architecture = card.architecture,
                    .labels = card.labels,
                    .vocabulary = card.config.vocabulary,
                    .max_tokens = card.config.max_tokens,
                    .width = card.config.width,
                    .layers = card.config.layers,
                    .heads = card.config.heads,
                    .json = card_to_json(card, /*with_tokenizer=*/false),
                    .embedding_width = card.config.embedding_width()};
  info.public_weights = card.plan.has_public_weights();
  if (info.public_weights) info.public_digest = public_digest(card);
  if (card.decoder) {
    info.decoder = true;
    info.key_heads = card.decoder->key_heads;
    info.stop_ids = card.decoder->stop_ids;
  }
  for (const Task task : card.tasks) info.tasks.emplace_back(task_name(task));
  for (const auto* formats : {&card.plan.weights, &card.plan.tensors}) {
    for (const auto& [name, format] : *formats) {
      info.plan.push_back({name, formats == &card.plan.weights, format.bits, format.fraction, format.proven});
    }
  }
  return info;
}

std::vector<std::int32_t> token_ids(const Tokenizer& tokenizer, std::string_view text,
                                    const TokenizeOptions& options) {
  std::vector<std::int32_t> ids;
  for (const Token& token : tokenizer.encode(text, std::nullopt, {.special = options.special})) {
    ids.push_back(token.id);
  }
  return ids;
}

ModelInfo Model::info() const {
  return describe(state_->card());
}

std::vector<std::int32_t> Model::tokenize(std::string_view text, const TokenizeOptions& options) const {
  return token_ids(state_->tokenizer(), text, options);
}

Results<Classification> Model::classify(const std::vector<Record>& records, const RunOptions& options) const {
  return collect(*this, &Model::classify_each, records, options);
}

Results<Embedding> Model::embed(const std::vector<Record>& records, const RunOptions& options) const {
  return collect(*this, &Model::embed_each, records, options);
}

Results<Tagging> Model::tag(const std::vector<Record>& records, const RunOptions& options) const {
  return collect(*this, &Model::tag_each, records, options);
}

Cost Model::classify_each(const std::vector<Record>& records, const Sink<Classification>& sink,
                          const RunOptions& options) const {
  const ModelCard& card = state_->card();
  return state_->run(Task::classify, records, options,
                     [&](std::size_t index, auto, std::vector<float> logits) {
                       const std::size_t best = argmax(logits);
                       std::vector<float> scores = to_scores(logits, card.scoring);
                       sink(index, {card.labels[best], scores[best], std::move(logits), std::move(scores)});
                     });
}

Cost Model::embed_each(const std::vector<Record>& records, const Sink<Embedding>& sink,
                       const RunOptions& options) const {
  return state_->run(Task::embed, records, options, [&](std::size_t index, auto, std::vector<float> values) {
    sink(index, {std::move(values)});
  });
}

Cost Model::tag_each(const std::vector<Record>& records, const Sink<Tagging>& sink,
                     const RunOptions& options) const {
  refuse_pairs(records, "tag");
  const std::vector<std::string>& labels = state_->card().labels;
  const Words whole = state_->tokenizer().marks_subwords() ? Words::marked : Words::spaced;
  const Words words = options.aggregation == Aggregation::first ? whole : Words::none;
  return state_->run(Task::tag, records, options, [&](std::size_t index, auto tokens, const auto& logits) {
    sink(index, {find_entities(records[index].text, tokens, logits, labels, words)});
  });
}

}  // namespace tercet::sdk
