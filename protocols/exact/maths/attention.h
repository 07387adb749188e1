#pragma once

#include "protocols/exact/maths/rounding.h"
#include "protocols/layer_formats.h"

namespace tercet::exact {

/// Queries, keys and values that are rounded, in rings that suffice for up to `most_keys` keys.
std::array<Number, 3> round_for_attention(Scheme& scheme, const std::array<Fixed, 3>& inputs,
                                          const AttentionFormats& formats, std::size_t most_keys);

/// Heads that have the same shape, each with its own keys and values.
struct Heads {
  ProductShape shape;  ///< Heads, the queries of each, its keys, and their width.
  Number queries;      ///< [heads, queries, width]
  Number keys;         ///< [heads, keys, width]
  Number values;       ///< [heads, width, keys]

  /// How many of its head's keys, from the first, a query sees. Public.
  std::function<std::size_t(std::size_t query)> seen;

  /// Which element of `padding` is set if a key is padding, or kNowhere if it cannot be.
  Bits padding;
  std::function<Word(std::size_t head, std::size_t key)> padding_at;

  Number bias;  ///< Nothing, or what is added to the scores, repeated as often as needed.
};

/// For each query in turn, the mean of its values weighted by 2^(q·k). Padding has a weight of exactly zero,
/// unless the query sees nothing else, so it does not change a bit of the result.
Number attend(Scheme& scheme, std::span<const Heads> groups, const AttentionFormats& formats, int ring);

/// The mean of each record's rows that are not padding. `x` is [records, tokens, width].
Number mean(Scheme& scheme, const Fixed& x, const Bits& padding, std::size_t tokens, const Format& output,
            int ring);

}  // namespace tercet::exact
