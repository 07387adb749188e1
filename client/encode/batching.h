#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "models/tokenizer/tokenizer.h"
#include "protocols/operations.h"

namespace tercet {

struct BatchLimits {
  int max_tokens = 0;         ///< The model's longest record.
  std::optional<int> pad_to;  ///< One length for all records, instead of buckets.
  int batch_tokens = 0;       ///< The most padded tokens in a request of several records.
};

/// The records of one request, and the length that they are padded to.
struct Request {
  int tokens = 0;
  std::vector<std::size_t> records;
};

/// The least of 16, 32, 48, 64, 96, 128, 192, 256, ... that holds `length` tokens, or else `max_tokens`.
int bucket_for(int length, int max_tokens);

/// The least length that bucket_for() puts in `bucket`.
int shortest_in_bucket(int bucket, int max_tokens);

/// Puts each record in one request. Short buckets come first, so that the order of the requests says nothing
/// about the order of the records.
std::vector<Request> plan_requests(std::span<const std::vector<Token>> records, const BatchLimits& limits);

TokenBatch pad_batch(std::span<const std::vector<Token>> records, const Request& request);

}  // namespace tercet
