#include "client/record_encoder.h"

#include <algorithm>

#include "client/checks.h"
#include "client/chunks.h"
#include "client/cost.h"
#include "core/error.h"

namespace tercet {

std::vector<Token> RecordEncoder::encode(const sdk::Record& record) const {
  const std::size_t most = limit;
  std::vector<Token> tokens = tokenizer.encode(
      prompt.text + record.text, record.pair, {.truncate_to = truncate ? std::optional(most) : std::nullopt});
  if (tokens.empty()) fail(ErrorKind::bad_input, "the text has no tokens");
  if (std::ssize(tokens) <= prompt.pooled_from)
    fail(ErrorKind::bad_input, "the model's prompt leaves no room for the text");
  prompt.mark(tokens);
  if (tokens.size() > most && chunk == true) {
    static_cast<void>(Chunks(tokens, most));
  } else if (tokens.size() > most) {
    fail(ErrorKind::bad_input, "the text has ", tokens.size(), " tokens, and ", limited_by, " at most ",
         limit, ". Shorten it, or use --truncate to cut it",
         chunk ? " or --chunk to run it in windows." : ".");
  }
  // No party can check an id, so a tokenizer that does not fit its model must be noticed here.
  const ModelConfig& config = card.config;
  for (Token& token : tokens) {
    if (token.id == card.unplaced_id) {
      fail(ErrorKind::bad_input,
           "the text spells out the model's padding token (<pad>), which would shift the positions of all "
           "that follows. Remove it from the text.");
    }
    if (config.token_types == 0) token.type_id = 0;
    if (token.id >= config.vocabulary) {
      fail(ErrorKind::bad_input, "the tokenizer has a token that the model has no embedding for");
    }
    if (token.type_id >= std::max(config.token_types, 1)) {
      fail(ErrorKind::bad_input, "the model has no embedding for the second text of a pair");
    }
  }
  return tokens;
}

std::vector<Token> RecordEncoder::encode(std::span<const sdk::Record> records, std::size_t index) const try {
  Cancellable::check();
  return encode(records[index]);
} catch (const Error& error) {
  fail(error.kind(), record_name(records, index), ": ", error.what());
}

void RecordEncoder::check(std::span<const sdk::Record> records) const {
  for (std::size_t index = 0; index < records.size(); ++index) (void)encode(records, index);
}

TokenBatch RecordEncoder::batch(std::span<const std::vector<Token>> records, const Request& request) const {
  TokenBatch padded = pad_batch(records, request);
  padded.pooled_from = prompt.pooled_from;
  return padded;
}

sdk::Cost RecordEncoder::send_padded(std::span<const sdk::Record> records, int batch_tokens,
                                     const Reporter& reporter, const Send& send) const {
  const std::size_t capacity = std::max(1, batch_tokens / limit);
  sdk::Cost cost;
  const Stopwatch stopwatch;
  sdk::Progress progress = {"running", 0, records.size(), sdk::Progress::Unit::records};
  reporter.progress(progress);
  while (progress.done < records.size()) {
    Request request = {.tokens = limit};
    std::vector<std::vector<Token>> encoded;
    while (encoded.size() < std::min(capacity, records.size() - progress.done)) {
      request.records.push_back(encoded.size());
      encoded.push_back(encode(records, progress.done + encoded.size()));
    }
    add_request(cost, send(progress.done, batch(encoded, request)));
    progress.done += encoded.size();
    reporter.progress(progress);
  }
  cost.seconds = stopwatch.seconds();
  return cost;
}

}  // namespace tercet
