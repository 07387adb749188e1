#pragma once

// How many fraction bits the planner gives each kind of tensor. The aim is that no rounding adds more
// than about a part in 10,000 to a typical value.

#include <algorithm>
#include <cmath>
#include <cstddef>

#include "core/fixed_point.h"
#include "models/planner/spectral_norm.h"
#include "protocols/numerics.h"
#include "protocols/weights.h"

namespace tercet {

/// Significant bits of a typical weight.
inline constexpr int kMatrixPrecision = 11;
inline constexpr int kTablePrecision = 13;

inline constexpr int kGainFraction = 18;   ///< A centre is a gain divided by the width.
inline constexpr int kQueryFraction = 14;  ///< Queries carry softmax's factor of about a fifth.
inline constexpr int kMeanFraction = 14;
inline constexpr int kResultFraction = 16;

inline constexpr int kGatedFraction = 14;  ///< A product of two values below 1 is smaller than either.
inline constexpr int kLogitFraction = 12;

/// Of a rotation's cosines and sines.
inline constexpr int kRotationFraction = 16;
inline constexpr int kLeastRotationFraction = 10;

/// A decoder's residual is never rounded, and a norm takes it with up to kLongestRowBits integer bits.
inline constexpr int kLongestRowBits = 30;
inline constexpr int kResidualFraction = kMaxFormatBits - 1 - kLongestRowBits;

/// A decoder's norm has two tiers where its rows may be this long. The finer tier has these formats.
inline constexpr double kTwoTierLength = 0x1p14;
inline constexpr Format kFineRows = {.bits = 31, .fraction = 15};
inline constexpr Format kFineSquares = {.bits = 61, .fraction = 30};

/// The widest tensors whose tables, comparisons and products still fit a 64-bit word.
inline constexpr int kMaxActivationBits = 39;
inline constexpr int kMaxScoreBits = 34;
inline constexpr int kMaxMeanBits = 26;
inline constexpr int kMaxRotatedBits = 61;
inline constexpr int kMaxWeightSumBits = 39;
inline constexpr int kMaxWeightedSumBits = 57;  ///< Without the sign and the spare bits of its division.

inline int weight_fraction(const Weight& weight, int precision) {
  const double spread = std::sqrt(sum_of_squares(weight.values) / static_cast<double>(weight.values.size()));
  return precision - std::ilogb(std::clamp(spread, 0x1p-10, 0x1p-2));
}

/// Of attention weights, so that the errors of a whole row stay under a sixteenth.
inline int attention_fraction(std::size_t keys) {
  return std::max(15, index_bits(keys) + 6);
}

inline int length_bits(double length) {
  return std::ilogb(std::max(length, 1.0)) + 1;
}

/// Of a norm's input, whose rows are at most `length` long. Their squares must fit a word.
inline int norm_input_fraction(double length) {
  const int bits = length_bits(length);
  return std::clamp(std::min(std::max(27 - bits, 12), kLongestRowBits - bits), 9, 20);
}

}  // namespace tercet
