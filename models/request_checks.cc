#include <algorithm>

#include "core/error.h"
#include "models/model.h"

namespace tercet {

void check_request(const ModelCard& card, Task task, int records, int tokens, int pooled_from) {
  card.require(task);
  if (card.decoder) {
    fail(ErrorKind::bad_input, "this model is a decoder: it takes one prompt at a time to ", task_name(task),
         ", and no batch of records");
  }
  if (records < 1 || tokens < 1)
    fail(ErrorKind::bad_input, "a request needs at least one record and one token");
  if (tokens > card.config.max_tokens) {
    fail(ErrorKind::bad_input, "records of ", tokens, " tokens are longer than the ", card.config.max_tokens,
         " that this model takes");
  }
  if (pooled_from < 0 || pooled_from >= (card.prompts.pooled ? 1 : tokens)) {
    fail(ErrorKind::bad_input, "this model cannot leave a prompt of ", pooled_from,
         " tokens out of the mean of ", tokens);
  }
  // Attention scores take most of a request's memory.
  constexpr std::int64_t kMaxScores = 1 << 25;
  const std::int64_t most_records =
      std::min<std::int64_t>(kMaxBatchTokens, kMaxScores / card.config.heads / tokens) / tokens;
  if (records > most_records) {
    fail(ErrorKind::bad_input, "a request of ", records, " records of ", tokens,
         " tokens is too large: this model takes ", most_records, " such records at once");
  }
}

void check_batch(const ModelCard& card, Task task, const TokenBatch& batch) {
  check_request(card, task, batch.records, batch.tokens, batch.pooled_from);
  check_sizes(batch);
  const auto check_ids = [](const std::vector<std::int32_t>& ids, int rows, const char* what) {
    if (std::all_of(ids.begin(), ids.end(), [&](int id) { return id >= 0 && id < rows; })) return;
    fail(ErrorKind::bad_input, "a ", what, " is outside the model's table of ", rows,
         " rows. The tokenizer may belong to another model.");
  };
  check_ids(batch.ids, card.config.vocabulary, "token id");
  if (card.config.token_types > 0) check_ids(batch.type_ids, card.config.token_types, "type id");
}

}  // namespace tercet
