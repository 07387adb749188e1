#include "client/encode/batching.h"

#include <algorithm>
#include <bit>
#include <map>

#include "core/error.h"

namespace tercet {

int bucket_for(int length, int max_tokens) {
  constexpr int kSmallest = 16;
  const int power = static_cast<int>(std::bit_ceil(static_cast<unsigned>(std::max(length, kSmallest))));
  const int between = power / 4 * 3;
  return std::min(length <= between && between > 2 * kSmallest ? between : power, max_tokens);
}

int shortest_in_bucket(int bucket, int max_tokens) {
  int shortest = 1;
  while (bucket_for(shortest, max_tokens) < bucket) shortest = bucket_for(shortest, max_tokens) + 1;
  return shortest;
}

std::vector<Request> plan_requests(std::span<const std::vector<Token>> records, const BatchLimits& limits) {
  std::map<int, std::vector<std::size_t>> buckets;
  for (std::size_t index = 0; index < records.size(); ++index) {
    const int length = static_cast<int>(records[index].size());
    buckets[limits.pad_to.value_or(bucket_for(length, limits.max_tokens))].push_back(index);
  }

  std::vector<Request> requests;
  for (const auto& [tokens, members] : buckets) {
    const std::size_t capacity = std::max(1, limits.batch_tokens / tokens);
    for (std::size_t place = 0; place < members.size(); ++place) {
      if (place % capacity == 0) requests.push_back({.tokens = tokens});
      requests.back().records.push_back(members[place]);
    }
  }
  return requests;
}

TokenBatch pad_batch(std::span<const std::vector<Token>> records, const Request& request) {
  TokenBatch batch = {.records = static_cast<int>(request.records.size()), .tokens = request.tokens};
  for (const std::size_t index : request.records) {
    const int length = static_cast<int>(records[index].size());
    ensure(length <= request.tokens, "a record is longer than its batch");
    for (const Token& token : records[index]) {
      batch.ids.push_back(token.id);
      batch.type_ids.push_back(token.type_id);
    }
    batch.lengths.push_back(length);
    batch.ids.resize(batch.lengths.size() * request.tokens);
    batch.type_ids.resize(batch.ids.size());
  }
  return batch;
}

}  // namespace tercet
