#pragma once

// 16-bit numbers, two to a word and eight to a line.

#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <curand_kernel.h>
#include <math_constants.h>

#include <cstring>
#include <type_traits>

#include "gpu/floats/lanes.cuh"
#include "gpu/tiled/launch.h"

namespace tercet::floats {

using Line = uint4;
inline constexpr int kLineWidth = 8;

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 800
inline constexpr bool kHasHalves = true;
#else
inline constexpr bool kHasHalves = false;
#endif

template <class Kernel>
void require_halves(Kernel* kernel) {
  cudaFuncAttributes compiled = {};
  const cudaError_t status = cudaFuncGetAttributes(&compiled, kernel);
  if (status != cudaErrorNoKernelImageForDevice && status != cudaErrorInvalidDeviceFunction)
    gpu::check(status, "loading a kernel");
  if (compiled.ptxVersion >= 80) return;
  cudaGetLastError();
  fail(ErrorKind::unavailable,
       "the kernels for FP16 and BF16 need a GPU, and a build, for compute capability 8.0");
}

template <Halves Type>
using Pair = std::conditional_t<Type == Halves::fp16, __half2, __nv_bfloat162>;

template <class To, class From>
__device__ __forceinline__ To same_bits(From from) {
  To to;
  std::memcpy(static_cast<void*>(&to), &from, sizeof to);
  return to;
}

template <Halves Type>
__device__ __forceinline__ std::uint32_t pack(float low, float high) {
  if constexpr (Type == Halves::fp16) {
    return same_bits<std::uint32_t>(__floats2half2_rn(low, high));
  } else {
    return same_bits<std::uint32_t>(__floats2bfloat162_rn(low, high));
  }
}

template <Halves Type>
__device__ __forceinline__ float2 unpack(std::uint32_t word) {
  const auto pair = same_bits<Pair<Type>>(word);
  return {__low2float(pair), __high2float(pair)};
}

template <Halves Type>
__device__ __forceinline__ Line add_lines(Line a, Line b) {
  const auto add = [](std::uint32_t x, std::uint32_t y) {
    return same_bits<std::uint32_t>(__hadd2(same_bits<Pair<Type>>(x), same_bits<Pair<Type>>(y)));
  };
  return {add(a.x, b.x), add(a.y, b.y), add(a.z, b.z), add(a.w, b.w)};
}

/// What a row whose squares add up to this is multiplied by.
__device__ __forceinline__ float clip_factor(const SimulatedNoise& noise, float squares) {
  return min(1.0F, noise.clip * rsqrtf(squares));
}

/// Box and Muller's method, with 20 bits of a word for the radius and 12 for the angle. That is finer than
/// the results, and reaches 5.4 deviations. curand_normal4() takes twice the bits, which are most of the
/// cost.
template <Halves Type>
__device__ __forceinline__ std::uint32_t normal_pair(std::uint32_t bits, float sigma) {
  const float radius = sigma * sqrtf(fabsf(2 * CUDART_LN2_F * log2f(fmaf(bits >> 12, 0x1p-20F, 0x1p-21F))));
  const float angle = fmaf(bits & 0xFFF, CUDART_PI_F / 2048, CUDART_PI_F * -2047.5F / 2048);
  return pack<Type>(radius * cosf(angle), radius * sinf(angle));
}

template <Halves Type>
__device__ __forceinline__ Line draw_line(const SimulatedNoise& noise, unsigned row, unsigned line) {
  curandStatePhilox4_32_10_t state;
  curand_init(noise.seed, row, 4 * line, &state);
  const uint4 bits = curand4(&state);
  const auto pair = [&](std::uint32_t word) { return normal_pair<Type>(word, noise.sigma); };
  return {pair(bits.x), pair(bits.y), pair(bits.z), pair(bits.w)};
}

}  // namespace tercet::floats
