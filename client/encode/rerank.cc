#include "client/encode/rerank.h"

#include <algorithm>
#include <numeric>

#include "client/checks.h"
#include "client/encode/scores.h"
#include "client/model_state.h"
#include "core/error.h"

namespace tercet::sdk {

Cost score_documents(const Pipeline& model, const std::string& query, const std::vector<Record>& documents,
                     const Sink<Relevance>& sink, const RunOptions& options) {
  const ModelCard& card = model.card();
  require_task(card, Task::classify);
  if (card.labels.size() != 1) {
    fail(ErrorKind::bad_input, "a reranker has one logit, and this model has ", card.labels.size(),
         ". Use a cross-encoder, or classify pairs.");
  }
  refuse_pairs(documents, "rerank");
  std::vector<Record> pairs = documents;
  for (Record& record : pairs) record.pair = std::exchange(record.text, query);

  return model.run(Task::classify, pairs, options, [&](std::size_t index, auto, const auto& logits) {
    sink(index, {.score = to_scores(logits, card.rerank_scoring).front(), .logit = logits.front()});
  });
}

void rank(std::vector<Relevance>& documents) {
  std::vector<std::size_t> order(documents.size());
  std::iota(order.begin(), order.end(), 0);
  // By logit, because a sigmoid rounds the best scores to the same number.
  std::sort(order.begin(), order.end(), [&](std::size_t left, std::size_t right) {
    return std::pair(-documents[left].logit, left) < std::pair(-documents[right].logit, right);
  });
  for (std::size_t place = 0; place < order.size(); ++place) documents[order[place]].rank = place + 1;
}

Results<Relevance> Model::rerank(const std::string& query, const std::vector<Record>& documents,
                                 const RunOptions& options) const {
  Results<Relevance> results = {.records = std::vector<Relevance>(documents.size())};
  const auto keep = [&](std::size_t index, Relevance result) { results.records[index] = result; };
  results.cost = score_documents(*state_, query, documents, keep, options);
  rank(results.records);
  return results;
}

}  // namespace tercet::sdk
