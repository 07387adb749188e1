#pragma once

// Each of these queues its work on the default stream of the calling thread's GPU. The order of every sum
// depends on the shape alone, so a repeated call gives the same bits.

#include <cstdint>

#include "core/float_steps.h"

namespace tercet::floats {

void launch(const Product& step);
void launch(const Gather& step);
void launch(const Combine& step);
void launch(const Activate& step);
void launch(const Rescale& step);
void launch(const Norm& step);
void launch(const Mean& step);
void launch(const ClearPadding& step);
void launch(const Rotate& step);
void launch(const Attend& step);
void launch(const Decode& step);

struct Divide {
  float* x = nullptr;
  int count = 0;
  float divisor = 1;
};

/// Draws from the `candidates` largest logits of each row. Of equal logits the earlier is larger, and NaN is
/// the least.
struct Sample {
  const float* logits = nullptr;
  int* tokens = nullptr;
  int rows = 0;
  int vocabulary = 0;
  int candidates = 1;
  float temperature = 1;
  std::uint64_t seed = 0;
};

void launch(const Divide& step);
void launch(const Sample& step);

/// Throws `unavailable` unless the calling thread has a GPU that these kernels run on.
void require_gpu();

/// Whether that GPU can read `pointer`.
bool is_on_gpu(const void* pointer);

}  // namespace tercet::floats
