#pragma once

#include <map>

#include "core/portable.h"
#include "protocols/numerics.h"

namespace tercet {

/// A table of rotations has a multiple of this many positions, so that one table serves many steps.
inline constexpr std::size_t kRotationTableStep = 64;

inline std::size_t rotation_table_rows(std::size_t slots) {
  return round_up(slots, kRotationTableStep);
}

/// The rotation_factors() of one model, each computed once.
class RotationTables {
 public:
  /// Those of at least the first `positions`, one after another.
  const std::vector<std::int64_t>& get(const Rotation& rotation, std::size_t positions, int fraction) {
    std::vector<std::int64_t>& table = tables_[fraction];
    for (std::size_t position = table.size() / (2 * rotation.frequencies.size()); position < positions;
         ++position) {
      const std::vector<std::int64_t> row = rotation_factors(rotation, position, fraction);
      table.insert(table.end(), row.begin(), row.end());
    }
    return table;
  }

 private:
  std::map<int, std::vector<std::int64_t>> tables_;
};

}  // namespace tercet
