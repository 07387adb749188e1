#include "runtime/collect/noised.h"

#include <algorithm>

#include "core/error.h"
#include "models/graph/forward.h"
#include "models/graph/graph.h"
#include "models/model.h"
#include "runtime/collect/search.h"

namespace tercet {
namespace {

using privacy::Statistic;

void require_encoder(const ModelCard& card) {
  if (card.decoder)
    fail(ErrorKind::bad_input, "this model is a decoder, and noise and collections need an encoder");
}

privacy::Source result_source(const ModelCard& card, Task task) {
  return {.width = card.outputs_per_record(task, 1), .format = card.plan.tensor(output_name(task))};
}

void require_kept(bool kept, const privacy::Query& query) {
  if (kept) return;
  fail(ErrorKind::bad_input, "this collection does not keep what \"",
       privacy::statistic_name(query.statistic),
       "\" needs: its model does not give it, or it was left out when the collection was created");
}

}  // namespace

void check_layout(const ModelCard& card, const RecordLayout& layout) {
  require_encoder(card);
  if (!layout.labels && !layout.embedding && !layout.terms)
    fail(ErrorKind::bad_input, "a collection must keep something for at least one statistic");
  if (layout.labels) card.require(Task::classify);
  if (layout.embedding) card.require(Task::embed);
  if (layout.searchable && !layout.embedding)
    fail(ErrorKind::bad_input,
         "a search compares embeddings, so the collection must allow the statistic mean");
  if (layout.labels && card.labels.size() < 2)
    fail(ErrorKind::bad_input, "this model gives one score, so it has no labels to count");
  if (layout.tokens < 2 || layout.tokens > card.config.max_tokens) {
    fail(ErrorKind::bad_input, "a collection's records must have from 2 to ", card.config.max_tokens,
         " tokens with this model, not ", layout.tokens);
  }
  if (layout.records_per_subject < 0 || layout.records_per_subject > privacy::kMostRecordsPerSubject) {
    fail(ErrorKind::bad_input, "a subject may have from 1 to ", privacy::kMostRecordsPerSubject,
         " records, not ", layout.records_per_subject);
  }
}

RecordParts record_parts(const ModelCard& card, const RecordLayout& layout) {
  return {layout.labels ? card.labels.size() : 0,
          layout.embedding ? static_cast<std::size_t>(card.config.embedding_width()) : 0,
          layout.terms ? static_cast<std::size_t>(layout.tokens) : 0, layout.terms ? 1U : 0U,
          layout.searchable && !is_own_direction(card)
              ? static_cast<std::size_t>(card.config.embedding_width())
              : 0};
}

std::size_t record_words(const ModelCard& card, const RecordLayout& layout) {
  const RecordParts parts = record_parts(card, layout);
  return parts.logits + parts.embedding + parts.ids + parts.length + parts.direction;
}

std::vector<Value> record_results(Engine& engine, const ModelCard& card, const RecordLayout& layout,
                                  const Inputs& inputs) {
  std::vector<Task> tasks;
  if (layout.labels) tasks.push_back(Task::classify);
  if (layout.embedding) tasks.push_back(Task::embed);
  return forward(engine, card, tasks, inputs);
}

privacy::ReleasePlan plan_release(const ModelCard& card, Task task, int tokens, const privacy::Query& query) {
  require_encoder(card);
  check_request(card, task, 1, tokens);
  if (task == Task::tag) fail(ErrorKind::bad_input, "tag has no noised form. Only classify and embed have.");
  if (!privacy::is_for_each_record(query.statistic))
    fail(ErrorKind::bad_input, '"', privacy::statistic_name(query.statistic),
         "\" is a statistic of a collection");
  if (query.statistic == Statistic::label && task != Task::classify)
    fail(ErrorKind::bad_input, "randomised response gives a label, so it is for classify alone");
  if (query.statistic != Statistic::state) return {query, result_source(card, task)};

  const CutState state = cut_state(card, task, query.layer);
  return {query,
          {.width = static_cast<std::size_t>(card.config.width),
           .format = card.plan.tensor(state.name),
           .tokens = state.first_token_only ? 1 : static_cast<std::size_t>(tokens)}};
}

privacy::ReleasePlan plan_release(const ModelCard& card, const RecordLayout& layout,
                                  const privacy::Query& query) {
  check_layout(card, layout);
  if (privacy::is_for_each_record(query.statistic))
    fail(ErrorKind::bad_input,
         "a collection releases labels, mean, terms or attention, and nothing of one record");
  privacy::Source source;
  if (query.statistic == Statistic::terms) {
    require_kept(layout.terms, query);
    source = {.tokens = static_cast<std::size_t>(layout.tokens),
              .vocabulary = static_cast<std::size_t>(card.config.vocabulary)};
  } else {
    const bool labels = query.statistic == Statistic::labels;
    require_kept(labels ? layout.labels : layout.embedding, query);
    source = result_source(card, labels ? Task::classify : Task::embed);
  }
  if (query.statistic == Statistic::attention && query.query_ids.empty())
    fail(ErrorKind::bad_input, "attention needs a query");
  source.records_per_subject = std::max(1, layout.records_per_subject);
  return {query, source};
}

}  // namespace tercet
