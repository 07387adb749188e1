// Attention in float32, with an online softmax. A warp has four queries. Each lane scores one key of a tile,
// and sums every 32nd column of the values.

#include "core/offset_bias.h"
#include "gpu/floats/lanes.cuh"
#include "gpu/floats/launch.h"

namespace tercet::floats {
namespace {

constexpr int kRows = 4;

/// `Width` is at least a head's. The widest has fewer warps, to stay within 48 KiB.
template <int Width>
struct Tiles {
  static constexpr int kWarps = Width > 128 ? 2 : 8;
  static constexpr int kQueries = kWarps * kRows;

  Pack<4> queries[kQueries][Width / 4 + 1];
  Pack<4> tokens[kLanes][Width / 4 + 1];  ///< Keys, and then values. The padding spreads rows over banks.
  Pack<kRows> weights[kWarps][kLanes];
};

/// All threads fill `tile` from `count` rows that lie `stride` apart, and with zeros beyond them.
template <int Width, int Rows>
__device__ void fill(Pack<4> (&tile)[Rows][Width / 4 + 1], const float* from, int count, int stride,
                     int width) {
  constexpr int kThreads = Tiles<Width>::kWarps * kLanes;
  __syncthreads();
#pragma unroll 8
  for (int i = threadIdx.x; i < Rows * Width; i += kThreads) {
    const int row = i / Width;
    const int column = i % Width;
    tile[row][column / 4].at[column % 4] = row < count && column < width ? from[row * stride + column] : 0;
  }
  __syncthreads();
}

template <int Width>
__global__ void __launch_bounds__(Tiles<Width>::kWarps* kLanes) attend(Attend step) {
  constexpr int kQueries = Tiles<Width>::kQueries;
  constexpr int kColumns = Width / kLanes;
  __shared__ Tiles<Width> tiles;
  const AttentionShape& shape = step.shape;
  const int warp = threadIdx.x / kLanes;
  const int lane = threadIdx.x % kLanes;
  const int blocks = divide_up(shape.queries, kQueries);
  const int first = (blocks - 1 - blockIdx.x % blocks) * kQueries;  // The longest work starts first.
  const int head = blockIdx.x / blocks % shape.heads;
  const int record = blockIdx.x / blocks / shape.heads;
  const int queries = min(kQueries, shape.queries - first);
  const int query_start = ((record * shape.queries + first) * shape.heads + head) * shape.width;
  const int key_stride = shape.key_heads * shape.width;
  const int key_start =
      record * shape.keys * key_stride + head / (shape.heads / shape.key_heads) * shape.width;
  const int length = step.lengths != nullptr ? step.lengths[record] : shape.keys;
  const auto keys_seen_by = [&](int row) {
    return shape.causal ? min(length, shape.keys - shape.queries + first + min(row + 1, queries)) : length;
  };

  fill<Width>(tiles.queries, step.q + query_start, queries, shape.heads * shape.width, shape.width);
  float most[kRows] = {-INFINITY, -INFINITY, -INFINITY, -INFINITY};
  float sums[kRows] = {};
  float out[kRows][kColumns] = {};
  const unsigned end = keys_seen_by(kQueries - 1);
  for (unsigned key = 0; key < end; key += kLanes) {
    fill<Width>(tiles.tokens, step.k + key_start + key * key_stride, end - key, key_stride, shape.width);
    float scores[kRows] = {};
#pragma unroll 8
    for (int i = 0; i < Width / 4; ++i) {
      const Pack<4> k = tiles.tokens[lane][i];
#pragma unroll
      for (int row = 0; row < kRows; ++row) {
        const Pack<4> q = tiles.queries[warp * kRows + row][i];
        for (int j = 0; j < 4; ++j) scores[row] += q.at[j] * k.at[j];
      }
    }
    Pack<kRows> weights;
#pragma unroll
    for (int row = 0; row < kRows; ++row) {
      float score = key + lane < keys_seen_by(warp * kRows + row) ? scores[row] * shape.scale : -INFINITY;
      if (step.bias != nullptr) {
        const int offset = static_cast<int>(key) + lane - (first + warp * kRows + row);
        score += step.bias[head * (2 * step.reach + 1) + offset_column(offset, step.reach)];
      }
      const float next = max(most[row], across_lanes(score, Most()));
      const float fade = exp2f(most[row] - next);
      most[row] = next;
      weights.at[row] = exp2f(score - next);
      sums[row] = sums[row] * fade + weights.at[row];
      for (float& number : out[row]) number *= fade;
    }
    tiles.weights[warp][lane] = weights;

    fill<Width>(tiles.tokens, step.v + key_start + key * key_stride, end - key, key_stride, shape.width);
#pragma unroll 8
    for (int i = 0; i < kLanes; ++i) {
      weights = tiles.weights[warp][i];
#pragma unroll
      for (int j = 0; j < kColumns; ++j) {
        const float value = tiles.tokens[i][j * kLanes / 4 + lane / 4].at[lane % 4];
        for (int row = 0; row < kRows; ++row) out[row][j] += weights.at[row] * value;
      }
    }
  }

#pragma unroll
  for (int row = 0; row < kRows; ++row) {
    const float sum = across_lanes(sums[row], Sum());
    if (warp * kRows + row >= queries) break;
    float* to = step.out + query_start + (warp * kRows + row) * shape.heads * shape.width;
#pragma unroll
    for (int j = 0; j < kColumns; ++j) {
      if (j * kLanes + lane < shape.width) to[j * kLanes + lane] = out[row][j] / sum;
    }
  }
}

template <int Width>
void launch_for(const Attend& step) {
  const std::size_t blocks = divide_up(step.shape.queries, Tiles<Width>::kQueries);
  start(attend<Width>, blocks * step.shape.heads * step.shape.batch, Tiles<Width>::kWarps * kLanes, step);
}

}  // namespace

void launch(const Attend& step) {
  if (step.shape.width <= 64) return launch_for<64>(step);
  step.shape.width <= 128 ? launch_for<128>(step) : launch_for<kWidestHead>(step);
}

}  // namespace tercet::floats
