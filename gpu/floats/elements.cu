// The kernels in which one thread makes one element.

#include <math_constants.h>

#include "gpu/floats/launch.h"
#include "gpu/runtime.cuh"

namespace tercet::floats {
namespace {

__device__ void compute(const Gather& step, int i) {
  const int row = i / step.width;
  const int source = step.chosen != nullptr ? step.chosen[row] : row % step.period * step.stride;
  step.out[i] = step.table[source * step.width + i % step.width];
}

__device__ void compute(const Combine& step, int i) {
  const float other = step.b[i % step.period];
  step.out[i] = step.multiplies ? step.a[i] * other : step.a[i] + other;
}

__device__ float evaluate(Activate::Function function, float x) {
  using enum Activate::Function;
  if (function == gelu) return x * normcdff(x);
  if (function == gelu_tanh)
    return x * (1 + tanhf(CUDART_SQRT_2_OVER_PI_F * (x + 0.044715F * x * x * x))) / 2;
  if (function == silu) return x / (1 + expf(-x));
  if (function == relu) return x < 0 ? 0 : x;
  return tanhf(x);
}

__device__ void compute(const Activate& step, int i) {
  step.out[i] = evaluate(step.function, step.x[i]);
}

__device__ void compute(const Divide& step, int i) {
  step.x[i] /= step.divisor;
}

__device__ void compute(const Mean& step, int i) {
  const Padded& in = step.in;
  const int record = i / in.width;
  const int end = max(in.lengths[record], step.first + 1);
  float sum = 0;
  for (int token = step.first; token < end; ++token)
    sum += in.x[(record * in.tokens + token) * in.width + i % in.width];
  step.out[i] = sum / (end - step.first);
}

__device__ void compute(const ClearPadding& step, int i) {
  const Padded& in = step.in;
  const int row = i / in.width;
  step.out[i] = row % in.tokens < in.lengths[row / in.tokens] ? in.x[i] : 0;
}

template <class Step>
struct Each {
  Step step;
  __device__ void operator()(std::size_t i) const { compute(step, static_cast<int>(i)); }
};

template <class Step>
void for_each(const Step& step, int count) {
  gpu::run(nullptr, Each<Step>{step}, count);
}

}  // namespace

void launch(const Gather& step) {
  for_each(step, step.rows * step.width);
}

void launch(const Combine& step) {
  for_each(step, step.count);
}

void launch(const Activate& step) {
  for_each(step, step.count);
}

void launch(const Divide& step) {
  for_each(step, step.count);
}

void launch(const Mean& step) {
  for_each(step, step.in.records * step.in.width);
}

void launch(const ClearPadding& step) {
  for_each(step, step.in.records * step.in.tokens * step.in.width);
}

}  // namespace tercet::floats
