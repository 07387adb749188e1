#include "protocols/operations.h"

#include "core/error.h"

namespace tercet {

TokenBatch one_record(std::span<const std::int32_t> ids) {
  const auto tokens = static_cast<int>(ids.size());
  return {1, tokens, {ids.begin(), ids.end()}, std::vector<std::int32_t>(ids.size()), {tokens}};
}

void check_sizes(const TokenBatch& batch) {
  const auto records = static_cast<std::size_t>(batch.records);
  if (batch.records < 1 || batch.tokens < 1 || batch.lengths.size() != records ||
      batch.ids.size() != records * batch.tokens || batch.type_ids.size() != batch.ids.size()) {
    fail(ErrorKind::bad_input, "a batch of ", batch.records, " records of ", batch.tokens,
         " tokens has the wrong number of ids, type ids or lengths");
  }
  for (const int length : batch.lengths) {
    if (length <= batch.pooled_from || length > batch.tokens) {
      fail(ErrorKind::bad_input, "a record's length must be from ", batch.pooled_from + 1, " to the batch's ",
           batch.tokens, " tokens");
    }
  }
}

}  // namespace tercet
