#pragma once

#include <vector>

#include "core/offset_bias.h"
#include "protocols/engine.h"

namespace tercet {

enum class ScoreOrder { heads_first, queries_first };

/// For each score of one record, its entry in an attention's bias. Keys vary fastest.
inline std::vector<Word> bias_indices(const AttentionOptions& options, std::size_t queries, std::size_t keys,
                                      ScoreOrder order) {
  const bool heads_first = order == ScoreOrder::heads_first;
  std::vector<Word> indices;
  indices.reserve(options.heads * queries * keys);
  for (std::size_t row = 0; row < options.heads * queries; ++row) {
    const std::size_t head = heads_first ? row / queries : row % options.heads;
    const auto query = static_cast<int>(heads_first ? row % queries : row / options.heads);
    for (std::size_t key = 0; key < keys; ++key) {
      indices.push_back(head * (2 * options.reach + 1) +
                        offset_column(static_cast<int>(key) - query, static_cast<int>(options.reach)));
    }
  }
  return indices;
}

}  // namespace tercet
