// The kernels that sum over a row before they write it.

#include "gpu/floats/lanes.cuh"
#include "gpu/floats/launch.h"

namespace tercet::floats {
namespace {

constexpr int kThreads = 256;

/// The packs that a thread keeps in registers. Any more are read twice.
constexpr int kHeld = 8;

/// A row that a warp can hold gets no more.
constexpr int kShortRow = kLanes * kHeld * 4;

template <int Threads>
__device__ std::size_t own_row() {
  return std::size_t{blockIdx.x} * (kThreads / Threads) + threadIdx.x / Threads;
}

template <int Threads, int Count>
__global__ void __launch_bounds__(kThreads) norm_rows(Norm step) {
  const std::size_t row = own_row<Threads>();
  if (row >= step.rows) return;
  const auto* x = reinterpret_cast<const Pack<Count>*>(step.x + row * step.width);
  const auto* gain = reinterpret_cast<const Pack<Count>*>(step.gain);
  auto* out = reinterpret_cast<Pack<Count>*>(step.out + row * step.width);
  const unsigned packs = step.width / Count;

  const unsigned own = threadIdx.x % Threads;

  Pack<Count> held[kHeld] = {};
#pragma unroll
  for (int i = 0; i < kHeld; ++i) {
    if (own + i * Threads < packs) held[i] = x[own + i * Threads];
  }
  float squares = 0;
  const auto measure = [&](const Pack<Count> pack) {
    for (const float number : pack.at) squares += number * number;
  };
  for (const Pack<Count>& pack : held) measure(pack);
  for (unsigned i = own + kHeld * Threads; i < packs; i += Threads) measure(x[i]);
  squares = across_threads<Threads>(squares, Sum()) + step.width * step.epsilon;

  const float factor = squares == 0 ? 0 : step.length / sqrtf(squares);
  const auto write = [&](unsigned i, Pack<Count> pack) {
    for (float& number : pack.at) number *= factor;
    if (gain != nullptr) {
      const Pack<Count> gains = gain[i];
      for (int j = 0; j < Count; ++j) pack.at[j] *= gains.at[j];
    }
    out[i] = pack;
  };
#pragma unroll
  for (int i = 0; i < kHeld; ++i) {
    if (own + i * Threads < packs) write(own + i * Threads, held[i]);
  }
  for (unsigned i = own + kHeld * Threads; i < packs; i += Threads) write(i, x[i]);
}

template <int Threads>
void launch_norm(const Norm& step) {
  const bool packed = step.width % 4 == 0 && are_aligned_to_16(step.x, step.out, step.gain);
  start(packed ? norm_rows<Threads, 4> : norm_rows<Threads, 1>, divide_up(step.rows, kThreads / Threads),
        kThreads, step);
}

__global__ void __launch_bounds__(kThreads) rescale_rows(Rescale step) {
  const std::size_t first = own_row<kThreads>() * step.width;
  float mean = 0;
  if (step.centre != nullptr) {
    for (int i = threadIdx.x; i < step.width; i += kThreads) mean += step.x[first + i] * step.centre[i];
    mean = across_threads<kThreads>(mean, Sum());
  }
  for (int i = threadIdx.x; i < step.width; i += kThreads)
    step.out[first + i] = step.x[first + i] * step.gain[i] - mean + step.bias[i];
}

}  // namespace

void launch(const Norm& step) {
  step.width <= kShortRow ? launch_norm<kLanes>(step) : launch_norm<kThreads>(step);
}

void launch(const Rescale& step) {
  start(rescale_rows, step.rows, kThreads, step);
}

}  // namespace tercet::floats
