#pragma once

// What the threads of a warp or a block do together.

#include <cstdint>

#include "gpu/runtime.cuh"

namespace tercet::floats {

inline constexpr int kLanes = 32;
inline constexpr unsigned kAllLanes = 0xFFFFFFFF;

struct Sum {
  template <class Number>
  __device__ Number operator()(Number a, Number b) const {
    return a + b;
  }
};

struct Most {
  template <class Number>
  __device__ Number operator()(Number a, Number b) const {
    return max(a, b);
  }
};

/// Gives each run of `Lanes` lanes its total.
template <int Lanes = kLanes, class Number, class Join>
__device__ __forceinline__ Number across_lanes(Number own, Join join) {
#pragma unroll
  for (int distance = Lanes / 2; distance > 0; distance /= 2)
    own = join(own, __shfl_xor_sync(kAllLanes, own, distance));
  return own;
}

/// The same for `Threads` threads: a warp, or the whole block. A block may call it once for each type.
template <int Threads, class Number, class Join>
__device__ __forceinline__ Number across_threads(Number own, Join join) {
  own = across_lanes(own, join);
  if constexpr (Threads > kLanes) {
    __shared__ Number parts[Threads / kLanes];
    if (threadIdx.x % kLanes == 0) parts[threadIdx.x / kLanes] = own;
    __syncthreads();
    own = across_lanes<Threads / kLanes>(parts[threadIdx.x % (Threads / kLanes)], join);
  }
  return own;
}

/// Neighbouring floats that one instruction moves.
template <int Count>
struct alignas(sizeof(float) * Count) Pack {
  float at[Count];
};

template <class... Numbers>
bool are_aligned_to_16(const Numbers*... pointers) {
  return ((reinterpret_cast<std::uintptr_t>(pointers) % 16 == 0) && ...);
}

template <class... Arguments>
void start(void (*kernel)(Arguments...), std::size_t blocks, unsigned threads, Arguments... arguments) {
  kernel<<<blocks, threads>>>(arguments...);
  gpu::check(cudaGetLastError(), "launching a kernel");
}

}  // namespace tercet::floats
