#pragma once

// What the planner may assume of a secure engine's arithmetic, and every engine must keep to. Errors
// are in units of the result's last place unless they are relative.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "protocols/operations.h"
#include "protocols/plan.h"

namespace tercet {

/// The widest format. One more bit is spare, and one is lost in a product.
inline constexpr int kMaxFormatBits = 62;

/// The fraction bits of an activation's input and output, and of attention scores.
inline constexpr int kActivationFraction = 12;

inline constexpr double kRoundingError = 1.5;
inline constexpr double kActivationError = 0.005;  ///< Absolute.
inline constexpr double kInverseError = 0.001;     ///< Relative, of 1/x and 1/sqrt(x).

/// An attention weight is 2^(score − max), where max is within 1 of the row's largest score. So weights
/// are below 2, and their sum above 1/2, but for an error of 0.05% and this many units.
inline constexpr double kWeightError = 4;

/// Scores keep this far inside their format, so that adding its whole range outweighs any other score.
inline constexpr double kScoreMargin = 24;

/// The octaves that a norm's sum of squares may span.
inline constexpr int kNormOctaves = 37;

/// A norm whose rows may be too long for one sum of squares to serve both the longest and the shortest has a
/// second, finer pair of formats, `.fine` and `.fine_squares`. A row is normed in those when its sum of
/// `.squares`, with no floor, is below this number. `.input` and `.squares` hold every row.
inline double short_row_limit(const Format& fine_squares) {
  return std::ldexp(1, fine_squares.integer_bits() - 1);
}

/// Sampling multiplies logits by a 13-bit form of 1 / temperature, and packs each with its token's id.
inline constexpr int kMaxLogitBits = 48;
inline constexpr int kMaxLogitIntegerBits = 16;

double evaluate(Activation activation, double x);

/// What a norm adds to the sum of squares, in units of that sum's last place: width · epsilon, or more
/// where that would vanish among the rounding errors of the input or span too many octaves.
double norm_floor(const Format& squares, std::size_t width, double epsilon);

/// The cosine and sine of each of a rotation's angles at `position`, in turn, with up to 30 `fraction` bits.
/// Each errs by under 1 unit. Parties must agree on them to the bit, so they are computed in integers.
std::vector<std::int64_t> rotation_factors(const Rotation& rotation, std::size_t position, int fraction);

}  // namespace tercet
