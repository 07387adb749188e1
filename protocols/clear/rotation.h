#pragma once

#include <array>
#include <cstddef>

#include "protocols/operations.h"

namespace tercet {

/// The two columns of a head that turn together.
inline std::array<std::size_t, 2> pair_columns(const Rotation& rotation, std::size_t pair) {
  if (rotation.pairs == Rotation::Pairs::adjacent) return {2 * pair, 2 * pair + 1};
  return {pair, pair + rotation.frequencies.size()};
}

}  // namespace tercet
