#pragma once

// Discrete Gaussian noise from a pair's key. docs/privacy-design.md bounds its distance from the ideal.

#include <vector>

#include "core/device.h"
#include "sharing/noise_kernels.h"

namespace tercet::privacy {

/// Below this, sums of draws are no longer close enough to a discrete Gaussian.
inline constexpr double kLeastSigma = 8.25;
inline constexpr double kMostSigma = 0x1p52;

/// What delta allows for each sample's statistical distance from a discrete Gaussian.
inline constexpr double kSampleDistance = 0x1p-100;

/// A sample is Σ 4^i·x_i over `levels` draws x_i, from one table.
struct NoiseTable {
  explicit NoiseTable(double sigma);

  int levels = 0;
  /// For each k, 2^127 times the chance that |x| ≤ k, as a low and a high word.
  std::vector<Word> bounds;
};

/// The noise of one pair of parties in one release. Both can draw it, and the third party cannot.
class NoiseSource {
 public:
  /// `pair_key` must serve no other source.
  NoiseSource(Device& device, const Key& pair_key, double sigma);

  /// Samples for a kernel to add, valid while this lives. Every call gives others.
  NoiseReader next();

  /// a + b + next(), in one pass.
  Buffer add_to(const TermReader& a, const TermReader& b, std::size_t count);

  /// The first `count` samples of next().
  Buffer draw(std::size_t count);

 private:
  Device& device_;
  Key key_;
  Buffer bounds_;
  int levels_ = 0;
  Word next_stream_ = 0;
};

}  // namespace tercet::privacy
