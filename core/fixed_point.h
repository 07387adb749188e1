#pragma once

#include <bit>
#include <cmath>
#include <cstddef>
#include <cstdint>

namespace tercet {

/// value · 2^fraction, to the nearest integer.
inline std::int64_t to_fixed(double value, int fraction) {
  return std::llrint(value * static_cast<double>(std::uint64_t{1} << fraction));
}

inline double from_fixed(std::int64_t value, int fraction) {
  return static_cast<double>(value) / static_cast<double>(std::uint64_t{1} << fraction);
}

/// The bits needed to number `count` things, and at least 1.
inline int index_bits(std::size_t count) {
  return count <= 2 ? 1 : static_cast<int>(std::bit_width(count - 1));
}

}  // namespace tercet
