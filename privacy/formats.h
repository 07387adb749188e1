#pragma once

// The fixed-point formats in which every engine computes a release.

#include "privacy/release_plan.h"
#include "protocols/engine.h"
#include "protocols/layer_formats.h"
#include "protocols/numerics.h"

namespace tercet::privacy {

/// Of the grid: numbers below 1, in steps of 2^−16.
inline constexpr Format kGridFormat = {kGridFraction + 1, kGridFraction};

/// Of a vector once the public map has put each block in units of its clip.
Format mapped_format(const ClipPlan& plan);

// For the weights of `attention`.

inline constexpr Format kUnitFormat = {.bits = 20, .fraction = 18};
inline constexpr int kFactorFraction = 16;

/// Cosines differ by 2 at most, and the least temperature is 0.01.
inline constexpr Format kExponentFormat = {.bits = 10 + kActivationFraction, .fraction = kActivationFraction};

/// Taken from every exponent, so that no error of the exponential brings a weight up to 1.
inline constexpr std::int64_t kExponentMargin = 8;

/// What a cut state is once it has its noise, and how it is normed again.
struct NoisedState {
  explicit NoisedState(const ReleasePlan& plan);

  Format format;
  NormFormats norm;
  NormOptions options;
};

}  // namespace tercet::privacy
