#pragma once

#include <algorithm>
#include <functional>
#include <span>
#include <string>
#include <vector>

#include "client/encode/batching.h"
#include "client/encode/text_prompt.h"
#include "client/reporter.h"
#include "models/card.h"
#include "models/tokenizer/tokenizer.h"
#include "net/peers.h"

namespace tercet {

/// A text of more bytes counts as longer than `tokens`, without being tokenized whole, which takes some forty
/// times its size in memory.
inline std::size_t most_bytes_for(std::size_t tokens) {
  return std::max(std::size_t{1} << 20, 64 * tokens);
}

/// Turns records into tokens that a model can take. Throws bad_input, naming the record.
struct RecordEncoder {
  const ModelCard& card;
  const Tokenizer& tokenizer;
  TextPrompt prompt;
  int limit = 0;
  std::string limited_by;  ///< For an error, such as "the model takes".
  bool truncate = false;
  /// Whether a longer record is kept whole, for Chunks. Absent where it cannot be.
  std::optional<bool> chunk{};
  bool offers_options = true;  ///< Whether an error advises those two, which not every caller can set.

  [[nodiscard]] std::vector<Token> encode(const sdk::Record& record) const;
  [[nodiscard]] std::vector<Token> encode(std::span<const sdk::Record> records, std::size_t index) const;

  /// Encodes each, and gives notice of how many are cut.
  void check(std::span<const sdk::Record> records, const Reporter& reporter) const;

  [[nodiscard]] TokenBatch batch(std::span<const std::vector<Token>> records, const Request& request) const;

  /// How many records send_padded() puts in a request.
  [[nodiscard]] std::size_t capacity(int batch_tokens) const { return std::max(1, batch_tokens / limit); }

  /// Sends a request, whose first record has this index.
  using Send = std::function<Traffic(std::size_t first, const TokenBatch& batch)>;

  /// Sends the records in their order, all padded to the limit, so that no request depends on a text's
  /// length.
  sdk::Cost send_padded(std::span<const sdk::Record> records, int batch_tokens, const Reporter& reporter,
                        const Send& send) const;
};

}  // namespace tercet
