#pragma once

// Checked calls into the CUDA runtime.

#include <cuda_runtime.h>

#include <cstddef>

#include "core/error.h"
#include "core/portable.h"

namespace tercet::gpu {

inline void check(cudaError_t status, const char* doing) {
  if (status == cudaSuccess) return;
  cudaGetLastError();  // So that the next launch is not blamed for it.
  fail(ErrorKind::internal, "CUDA failed while ", doing, ": ", cudaGetErrorString(status));
}

inline constexpr unsigned kThreadsPerBlock = 128;

template <class Kernel>
__global__ void __launch_bounds__(kThreadsPerBlock)
    for_each_index(const __grid_constant__ Kernel kernel, std::size_t count) {
  const std::size_t i = std::size_t{blockIdx.x} * kThreadsPerBlock + threadIdx.x;
  if (i < count) kernel(i);
}

/// Queues kernel(i) for each i below `count`.
template <class Kernel>
void run(cudaStream_t stream, const Kernel& kernel, std::size_t count) {
  constexpr std::size_t kMaxBlocks = (std::size_t{1} << 31) - 1;
  ensure(count > 0 && count <= kMaxBlocks * kThreadsPerBlock, "cannot launch a kernel on ", count,
         " elements");
  for_each_index<<<divide_up(count, kThreadsPerBlock), kThreadsPerBlock, 0, stream>>>(kernel, count);
  check(cudaGetLastError(), "launching a kernel");
}

}  // namespace tercet::gpu
