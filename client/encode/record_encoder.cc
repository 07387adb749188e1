#include "client/encode/record_encoder.h"

#include <algorithm>
#include <utility>

#include "client/checks.h"
#include "client/cost.h"
#include "client/encode/chunks.h"
#include "core/error.h"
#include "core/text.h"

namespace tercet {

namespace {

[[noreturn]] void refuse_length(const RecordEncoder& encoder, const std::string& length) {
  std::string cure = "Shorten it";
  if (encoder.offers_options) {
    cure += ", or use option `truncate` to cut it";
    if (encoder.chunk) cure += " or option `chunk` to run it in windows";
  }
  fail(Reason::too_long, "the text has ", length, ", and ", encoder.limited_by, " at most ", encoder.limit,
       " tokens. ", cure, '.');
}

/// The part of `text` that is tokenized.
std::string_view needed_part(const RecordEncoder& encoder, std::string_view text) {
  std::size_t size = most_bytes_for(encoder.limit);
  const bool needs_all = encoder.chunk == true || (encoder.truncate && encoder.tokenizer.cuts_start());
  if (text.size() <= size || needs_all) return text;
  if (!encoder.truncate) refuse_length(encoder, concat(text.size(), " bytes"));
  for (int back = 0; back < 3 && !starts_character(text[size]); ++back) --size;
  return text.substr(0, size);
}

/// Cut to `most` tokens if the encoder truncates.
std::vector<Token> tokenize(const RecordEncoder& encoder, const sdk::Record& record, std::size_t most) {
  return encoder.tokenizer.encode(
      encoder.prompt.before(needed_part(encoder, record.text), encoder.tokenizer),
      record.pair ? std::optional(needed_part(encoder, *record.pair)) : std::nullopt,
      {.truncate_to = encoder.truncate ? std::optional(most) : std::nullopt});
}

/// `tokens` is how many the record has once it is encoded.
bool is_cut(const RecordEncoder& encoder, const sdk::Record& record, std::size_t tokens) {
  if (!encoder.truncate) return false;
  const auto loses_bytes = [&](const std::string& text) {
    return needed_part(encoder, text).size() < text.size();
  };
  if (loses_bytes(record.text) || (record.pair && loses_bytes(*record.pair))) return true;
  return std::cmp_equal(tokens, encoder.limit) && tokenize(encoder, record, tokens + 1).size() > tokens;
}

}  // namespace

std::vector<Token> RecordEncoder::encode(const sdk::Record& record) const {
  const std::size_t most = limit;
  std::vector<Token> tokens = tokenize(*this, record, most);
  if (tokens.empty()) fail(ErrorKind::bad_input, "the text has no tokens");
  if (std::ssize(tokens) <= prompt.pooled_from)
    fail(ErrorKind::bad_input, "the model's prompt leaves no room for the text");
  prompt.mark(tokens);
  if (tokens.size() > most && chunk == true) {
    static_cast<void>(Chunks(tokens, most));
  } else if (tokens.size() > most) {
    refuse_length(*this, concat(tokens.size(), " tokens"));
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
  fail(error, record_name(records, index), ": ", error.what());
}

void RecordEncoder::check(std::span<const sdk::Record> records, const Reporter& reporter) const {
  std::size_t cut = 0;
  std::string first;
  for (std::size_t index = 0; index < records.size(); ++index) {
    if (is_cut(*this, records[index], encode(records, index).size()) && cut++ == 0)
      first = record_name(records, index);
  }
  if (cut == 0) return;
  reporter.notice(concat("cut ", cut, " of ", records.size(), records.size() == 1 ? " record" : " records",
                         " to ", limit, " tokens", cut == 1 ? ": " : ", starting with ", first));
}

TokenBatch RecordEncoder::batch(std::span<const std::vector<Token>> records, const Request& request) const {
  TokenBatch padded = pad_batch(records, request);
  padded.pooled_from = prompt.pooled_from;
  return padded;
}

sdk::Cost RecordEncoder::send_padded(std::span<const sdk::Record> records, int batch_tokens,
                                     const Reporter& reporter, const Send& send) const {
  sdk::Cost cost;
  const Stopwatch stopwatch;
  sdk::Progress progress = {"running", 0, records.size(), sdk::Progress::Unit::records};
  reporter.progress(progress);
  while (progress.done < records.size()) {
    Request request = {.tokens = limit};
    std::vector<std::vector<Token>> encoded;
    while (encoded.size() < std::min(capacity(batch_tokens), records.size() - progress.done)) {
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
