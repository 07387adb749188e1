#pragma once

#include <cstdint>
#include <vector>

#include "protocols/engine.h"

namespace tercet {

/// The part of a tensor that Engine::mean() reads.
struct PooledTokens {
  PooledTokens(const Shape& whole, std::size_t first)
      : shape{whole.records, whole.tokens - first, whole.width} {
    for (std::size_t record = 0; record < whole.records; ++record) {
      for (std::size_t token = first; token < whole.tokens; ++token) {
        rows.push_back(record * whole.tokens + token);
        // Whatever length a client sends, a record's token 0 is no padding.
        flags.push_back(token == first ? record * whole.tokens : rows.back());
      }
    }
  }

  Shape shape;
  std::vector<std::uint64_t> rows;
  std::vector<std::uint64_t> flags;  ///< For each row, the token whose presence says whether it counts.
};

}  // namespace tercet
