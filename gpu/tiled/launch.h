#pragma once

// Attention on 16-bit numbers. As in gpu/floats/launch.h, but tensors start on 16 bytes, and a head's width
// is a multiple of 8.

#include <cstdint>

#include "core/float_steps.h"

namespace tercet::floats {

inline constexpr int kWidestTiledHead = 128;

enum class Halves { fp16, bf16 };

/// Shortens a row to `clip`, and adds Gaussian noise that the seed and the row's number fix. It protects
/// nothing.
struct SimulatedNoise {
  float clip = 0;  ///< 0 leaves rows as they are.
  float sigma = 0;
  std::uint64_t seed = 0;
};

struct TiledAttend {
  const void* q = nullptr;
  const void* k = nullptr;
  const void* v = nullptr;
  void* out = nullptr;
  AttentionShape shape;
  Halves type = Halves::fp16;
  SimulatedNoise noise;
};

/// TiledAttend's noise, as a pass of its own.
struct ClipAndNoise {
  void* x = nullptr;
  int rows = 0;
  int width = 0;
  Halves type = Halves::fp16;
  SimulatedNoise noise;
};

/// Both throw `unavailable` on a card before compute capability 8.0.
void launch(const TiledAttend& step);
void launch(const ClipAndNoise& step);

}  // namespace tercet::floats
