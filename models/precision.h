#pragma once

// How many fraction bits the planner gives each kind of tensor. The aim is that no rounding adds more
// than about a part in 10,000 to a typical value.

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "core/fixed_point.h"
#include "protocols/weights.h"

namespace tercet {

/// Significant bits of a typical weight.
inline constexpr int kMatrixPrecision = 11;
inline constexpr int kTablePrecision = 13;

inline constexpr int kGainFraction = 18;   ///< A centre is a gain divided by the width.
inline constexpr int kQueryFraction = 14;  ///< Queries carry softmax's factor of about a fifth.
inline constexpr int kMeanFraction = 14;
inline constexpr int kResultFraction = 16;

/// The widest tensors whose tables, comparisons and products still fit a 64-bit word.
inline constexpr int kMaxActivationBits = 39;
inline constexpr int kMaxScoreBits = 34;
inline constexpr int kMaxMeanBits = 26;

inline int weight_fraction(const Weight& weight, int precision) {
  double squares = 0;
  for (const double value : weight.values) squares += value * value;
  const double spread = std::sqrt(squares / static_cast<double>(weight.values.size()));
  return precision - std::ilogb(std::clamp(spread, 0x1p-10, 0x1p-2));
}

/// Of attention weights, so that the errors of a whole row stay under a sixteenth.
inline int attention_fraction(std::size_t keys) {
  return std::max(15, index_bits(keys) + 6);
}

/// Of a norm's input, whose rows are at most `length` long. Their squares must fit a word.
inline int norm_input_fraction(double length) {
  const int length_bits = std::ilogb(std::max(length, 1.0)) + 1;
  return std::clamp(std::min(std::max(27 - length_bits, 12), 30 - length_bits), 9, 20);
}

}  // namespace tercet
