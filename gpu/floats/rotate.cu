#include <math_constants.h>

#include <cmath>

#include "gpu/floats/lanes.cuh"
#include "gpu/floats/launch.h"

namespace tercet::floats {
namespace {

/// One thread turns the same pairs of this many heads, so that their angles cost little.
constexpr int kHeads = 4;

/// A thread reads two packs of each head, and so turns `Count` pairs.
template <int Count, bool Adjacent>
struct Turn {
  Rotate step;
  double exponent;  ///< Frequency i is 2^(i · exponent).
  unsigned pieces = step.width / (2 * Count);
  unsigned groups = divide_up(step.heads, kHeads);

  /// Half a head lies between a thread's packs in either form, so that a warp's reads have no gaps.
  __device__ int pair_of(int piece, int j) const {
    if (!Adjacent || Count == 1) return piece * Count + j;
    return (piece + 2 * j / Count * pieces) * Count / 2 + j % ((Count + 1) / 2);
  }

  __device__ void operator()(std::size_t index) const {
    const unsigned i = index;
    const int piece = i % pieces;
    const int head = i / pieces % groups * kHeads;
    const int token = i / pieces / groups;
    const int heads = min(kHeads, step.heads - head);
    const bool interleaved = Adjacent && Count == 1;
    const std::size_t first =
        (std::size_t{1} * token * step.heads + head) * 2 * pieces + (interleaved ? 2 : 1) * piece;
    const auto place = [&](int h, int half) {
      return first + h * 2 * pieces + half * (interleaved ? 1 : pieces);
    };

    Pack<Count> packs[kHeads][2];
#pragma unroll
    for (int n = 0; n < 2 * kHeads; ++n) {
      if (n / 2 < heads)
        packs[n / 2][n % 2] = reinterpret_cast<const Pack<Count>*>(step.x)[place(n / 2, n % 2)];
    }
#pragma unroll
    for (int j = 0; j < Count; ++j) {
      // In float, an angle at position 100,000 would be off by 0.004.
      const int pair = pair_of(piece, j);
      const double frequency = step.frequencies != nullptr ? step.frequencies[pair] : exp2(pair * exponent);
      const double turns = (step.first + token % step.tokens) * frequency * (0.5 / CUDART_PI);
      float sine = 0;
      float cosine = 0;
      sincospif(2 * static_cast<float>(turns - rint(turns)), &sine, &cosine);
      const int left = Adjacent ? 2 * j : j;
      const int right = Adjacent ? 2 * j + 1 : j + Count;
#pragma unroll
      for (int h = 0; h < kHeads; ++h) {
        if (h >= heads) break;
        float& a = packs[h][left / Count].at[left % Count];
        float& b = packs[h][right / Count].at[right % Count];
        const float turned = a * cosine - b * sine;
        b = a * sine + b * cosine;
        a = turned;
      }
    }
#pragma unroll
    for (int n = 0; n < 2 * kHeads; ++n) {
      if (n / 2 < heads) reinterpret_cast<Pack<Count>*>(step.out)[place(n / 2, n % 2)] = packs[n / 2][n % 2];
    }
  }
};

template <int Count, bool Adjacent>
void turn(const Rotate& step) {
  const Turn<Count, Adjacent> kernel = {step, step.base > 0 ? -2 * std::log2(step.base) / step.width : 0};
  gpu::run(nullptr, kernel, std::size_t{kernel.pieces} * kernel.groups * step.tokens * step.batch);
}

}  // namespace

void launch(const Rotate& step) {
  if (step.width % 8 == 0 && are_aligned_to_16(step.x, step.out))
    return step.adjacent ? turn<4, true>(step) : turn<4, false>(step);
  step.adjacent ? turn<1, true>(step) : turn<1, false>(step);
}

}  // namespace tercet::floats
