#pragma once

#include <cstdint>
#include <vector>

namespace tercet {

enum class Activation { gelu, gelu_tanh, silu, relu, tanh };

/// How the tokens of a record become one row: the first token, or the mean of those that are not padding.
enum class Pooling { first, mean };

/// Records padded to one length.
struct TokenBatch {
  int records = 0;
  int tokens = 0;
  std::vector<std::int32_t> ids;       ///< [records, tokens]; any valid id will do as padding.
  std::vector<std::int32_t> type_ids;  ///< [records, tokens]
  std::vector<std::int32_t> lengths;   ///< [records], each from 1 to `tokens`.
};

/// Throws bad_input unless the batch's vectors have its shape and its lengths are in range.
void check_sizes(const TokenBatch& batch);

}  // namespace tercet
