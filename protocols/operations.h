#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tercet {

enum class Activation { gelu, gelu_tanh, silu, relu, tanh };

/// How the tokens of a record become one row: the first token, or the mean of those that are not padding.
enum class Pooling { first, mean };

/// Rotary position embedding. At position p, pair i of each head turns by p · frequencies[i] radians.
struct Rotation {
  /// Pair i is columns 2i and 2i + 1 of a head, or i and i + width / 2 (the NeoX form).
  enum class Pairs { adjacent, halves };

  Pairs pairs = Pairs::halves;
  std::vector<double> frequencies;  ///< Half as many as a head is wide, each from 0 to 4.
};

/// How the next token is chosen. Both settings are public.
struct Sampling {
  double temperature = 0;  ///< 0 takes the likeliest token.
  int top_k = 0;           ///< Only this many of the likeliest tokens may be chosen; 0 for all.

  bool operator==(const Sampling&) const = default;
};

inline constexpr double kLeastTemperature = 0.001;
inline constexpr double kMostTemperature = 100;
inline constexpr int kMostTopK = 512;

/// A draw is a uniform number u below 2^kDrawBits. It picks the first candidate whose cumulative
/// probability exceeds u / 2^kDrawBits. Candidates are in order of id, or under top-k of falling logit.
inline constexpr int kDrawBits = 22;

/// Records padded to one length.
struct TokenBatch {
  int records = 0;
  int tokens = 0;
  std::vector<std::int32_t> ids;       ///< [records, tokens]; any valid id will do as padding.
  std::vector<std::int32_t> type_ids;  ///< [records, tokens]
  std::vector<std::int32_t> lengths;   ///< [records], each from 1 to `tokens`.
  int pooled_from = 0;                 ///< A mean leaves out the tokens before this one. It is public.
};

/// A batch of one text with no padding.
TokenBatch one_record(std::span<const std::int32_t> ids);

/// Throws bad_input unless the batch's vectors have its shape and its lengths are in range.
void check_sizes(const TokenBatch& batch);

}  // namespace tercet
