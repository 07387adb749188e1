#pragma once

#include <bit>
#include <cstdint>
#include <limits>
#include <span>

namespace tercet {

/// Exact for a finite half. The others all become infinity.
inline float from_half(std::uint16_t half) {
  const std::uint32_t sign = static_cast<std::uint32_t>(half & 0x8000U) << 16;
  const std::uint32_t magnitude = half & 0x7fffU;
  if (magnitude >= 0x7c00U) return std::numeric_limits<float>::infinity();
  // The product moves the exponent to a float's bias, and is exact for subnormal halves too.
  return std::bit_cast<float>(sign | magnitude << 13) * 0x1p112F;
}

inline float from_bfloat(std::uint16_t bits) {
  return std::bit_cast<float>(static_cast<std::uint32_t>(bits) << 16);
}

inline bool all_finite(std::span<const float> values) {
  // Only an exponent of all ones carries into the top bit.
  std::uint32_t carries = 0;
  for (const float value : values)
    carries |= (std::bit_cast<std::uint32_t>(value) & 0x7f800000U) + 0x00800000U;
  return carries >> 31 == 0;
}

}  // namespace tercet
