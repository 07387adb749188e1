#include "client/checks.h"

#include <algorithm>

#include "core/error.h"
#include "models/model.h"

namespace tercet {

void require_task(const ModelCard& card, Task task) {
  if (card.offers(task)) return;
  const bool needs_decoder = task == Task::generate || task == Task::score;
  if (card.decoder && !needs_decoder) {
    fail(ErrorKind::bad_input, "this model cannot ", task_name(task), ": it is a decoder (",
         card.architecture, "), for generate, chat and perplexity. Use an encoder, such as BERT.");
  }
  if (!card.decoder && needs_decoder) {
    fail(ErrorKind::bad_input, "this model cannot ", task_name(task), " text: it is an encoder (",
         card.architecture, "). Use a decoder, such as GPT-2 or Llama.");
  }
  if (card.decoder) {
    fail(ErrorKind::bad_input, "this model cannot ", task_name(task), ": its owner withheld that task",
         task == Task::score ? ", which gives the logits that perplexity needs" : "",
         ". The owner can share it again with option `tasks` generate,score.");
  }
  card.require(task);
}

void require_encoder(const ModelCard& card, std::string_view feature) {
  if (!card.decoder) return;
  fail(ErrorKind::bad_input, feature, " needs an encoder, such as BERT, and this model is a decoder (",
       card.architecture, ")");
}

void check_batch_tokens(int batch_tokens) {
  if (batch_tokens < 1 || batch_tokens > kMaxBatchTokens) {
    fail(ErrorKind::bad_input, "option `batch_tokens` must be from 1 to ", kMaxBatchTokens);
  }
}

void check_pad_to(const ModelCard& card, std::optional<int> pad_to) {
  const int max_tokens = card.config.max_tokens;
  if (pad_to && (*pad_to < 1 || *pad_to > max_tokens)) {
    fail(ErrorKind::bad_input, "option `pad_to` must be from 1 to ", max_tokens,
         ", the most that this model takes");
  }
}

void refuse_chunks(const sdk::RunOptions& options, std::string_view feature) {
  if (!options.chunk) return;
  fail(ErrorKind::bad_input, "option `chunk` does not work with ", feature,
       ", whose promise is for a whole record. Use option `truncate`, or split the text into records.");
}

void refuse_pairs(std::span<const sdk::Record> records, std::string_view call) {
  if (std::any_of(records.begin(), records.end(), [](const sdk::Record& record) { return record.pair; })) {
    fail(ErrorKind::bad_input, call, " takes single texts, not pairs");
  }
}

std::string record_name(std::span<const sdk::Record> records, std::size_t index) {
  return records[index].name.empty() ? concat("record ", index + 1) : records[index].name;
}

}  // namespace tercet
