// A block takes a row of logits. It finds the least candidate by radix selection, and then takes the
// candidate that is largest once each has Gumbel noise, which is a draw from their softmax.

#include <curand_kernel.h>

#include "gpu/floats/lanes.cuh"
#include "gpu/floats/launch.h"

namespace tercet::floats {
namespace {

constexpr int kThreads = 1024;
constexpr int kDigits = 256;

/// No two tokens have the same, and none has 0.
using Rank = unsigned long long;

__device__ Rank rank_of(float logit, unsigned token) {
  const unsigned bits = __float_as_uint(logit + 0);  // The sum turns -0 into 0.
  const unsigned order = isnan(logit) ? 0 : bits >> 31 != 0 ? ~bits : bits | 1U << 31;
  return Rank{order} << 32 | ~token;
}

/// A rank that exactly `wanted` of the logits reach.
__device__ Rank select(const float* logits, unsigned vocabulary, int wanted) {
  __shared__ int counts[kDigits];
  Rank prefix = 0;
  for (int shift = 56;; shift -= 8) {
    if (threadIdx.x < kDigits) counts[threadIdx.x] = 0;
    __syncthreads();
    for (unsigned token = threadIdx.x; token < vocabulary; token += kThreads) {
      const Rank rest = rank_of(logits[token], token) >> shift;
      if (rest / kDigits == prefix) atomicAdd(&counts[rest % kDigits], 1);
    }
    __syncthreads();
    int digit = kDigits - 1;
    for (; counts[digit] < wanted; --digit) wanted -= counts[digit];
    prefix = prefix * kDigits + digit;
    if (counts[digit] == wanted) return prefix << shift;
    __syncthreads();
  }
}

__device__ float gumbel(std::uint64_t seed, unsigned row, unsigned token) {
  curandStatePhilox4_32_10_t state;
  curand_init(seed, row, 4ULL * token, &state);
  return static_cast<float>(-log(-log(curand_uniform2_double(&state).x)));
}

template <bool Random>
__global__ void __launch_bounds__(kThreads) sample(Sample step) {
  const float* logits = step.logits + std::size_t{blockIdx.x} * step.vocabulary;
  const Rank least = Random ? select(logits, step.vocabulary, min(step.candidates, step.vocabulary)) : 1;
  // Logits are taken from the largest, or a large one would round its noise away.
  float top = -INFINITY;
  if (Random) {
    for (unsigned token = threadIdx.x; token < step.vocabulary; token += kThreads)
      top = max(top, logits[token]);
    top = across_threads<kThreads>(top, Most());
  }
  Rank best = 0;
  for (unsigned token = threadIdx.x; token < step.vocabulary; token += kThreads) {
    float score = logits[token];
    if (rank_of(score, token) < least) continue;
    if (Random)
      score = (score == top ? 0 : (score - top) / step.temperature) + gumbel(step.seed, blockIdx.x, token);
    best = max(best, rank_of(score, token));
  }
  best = across_threads<kThreads>(best, Most());
  if (threadIdx.x == 0) step.tokens[blockIdx.x] = ~static_cast<unsigned>(best);
}

}  // namespace

void launch(const Sample& step) {
  start(step.candidates > 1 ? sample<true> : sample<false>, step.rows, kThreads, step);
}

}  // namespace tercet::floats
