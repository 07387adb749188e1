#include <algorithm>

#include "client/cost.h"
#include "client/encode/record_encoder.h"
#include "client/privacy/collection_state.h"
#include "core/error.h"
#include "runtime/collect/search.h"

namespace tercet::sdk {

Matches Collection::search(const std::string& query, const SearchOptions& options) const {
  const RemoteCollection& collection = state_->remote;
  const int tokens = collection.settings.layout.tokens;
  check_search(collection.settings.layout, options.top_k);
  if (query.find_first_not_of(" \t\r\n") == std::string::npos)
    fail(ErrorKind::bad_input, "the query is empty");
  Record record(query);
  record.name = "the query";
  const RecordEncoder encoder = {
      collection.card, state_->tokenizer,       query_prompt(collection.card, state_->tokenizer),
      tokens,          "this collection takes", options.truncate};
  encoder.check(std::span(&record, 1), state_->reporter());
  const std::array encoded = {encoder.encode(std::span(&record, 1), 0)};
  state_->prepare_model();

  const Stopwatch stopwatch;
  const SearchResult result =
      tercet::search(state_->trios(), *state_, encoder.batch(encoded, {tokens, {0}}), options.top_k);
  Matches found = {.records = result.records, .cost = {.seconds = stopwatch.seconds()}};
  add_request(found.cost, result.traffic);
  const RecordNames names = state_->names(/*create=*/false);
  for (const auto& [id, cosine] : result.matches) found.matches.push_back({names.reveal(id), cosine});
  std::ranges::sort(found.matches, {}, [](const Match& each) { return std::pair(-each.score, each.id); });
  return found;
}

}  // namespace tercet::sdk
