// Attention for one query a record, which is bound by reading the cache. A warp reads one span of one key
// head's tokens, for several of the queries that share it. A second kernel joins the spans.

#include <algorithm>

#include "gpu/floats/context.cuh"
#include "gpu/floats/lanes.cuh"
#include "gpu/floats/launch.h"

namespace tercet::floats {
namespace {

constexpr int kWarps = 4;

/// Enough to keep a large card busy to the end. It is no property of the card, so neither are the bits.
constexpr std::size_t kWantedWarps = 8192;

struct Spans {
  int count;
  int tokens;
  int shares;  ///< The warps among which a key head's queries are divided.
  float*
      sums;  ///< [batch, heads, count, width + 2]: the weighted values, the top score and the weights' sum.
};

/// Where the keys of `token` begin, or -1 if its page does not exist.
__device__ int find_token(const Decode& step, int record, int token) {
  const AttentionShape& shape = step.shape;
  const int stride = shape.key_heads * shape.width;
  if (step.page_table == nullptr) return (record * shape.keys + token) * stride;
  const int page = step.page_table[record * (shape.keys / step.page_size) + token / step.page_size];
  return page >= 0 && page < step.pages ? (page * step.page_size + token % step.page_size) * stride : -1;
}

/// Each lane has every 32nd column.
template <int Columns>
__device__ __forceinline__ void load(float (&row)[Columns], const float* from, int width, bool present) {
#pragma unroll
  for (int j = 0; j < Columns; ++j) {
    const int column = j * kLanes + threadIdx.x % kLanes;
    row[j] = present && column < width ? from[column] : 0;
  }
}

template <int Columns>
struct Query {
  float q[Columns];
  float out[Columns] = {};
  float most = -INFINITY;
  float sum = 0;

  /// Of which the first `count` tokens are present.
  template <int Tokens>
  __device__ __forceinline__ void absorb(const float (&k)[Tokens][Columns], const float (&v)[Tokens][Columns],
                                         int count, float scale) {
    float scores[Tokens];
    float next = most;
#pragma unroll
    for (int i = 0; i < Tokens; ++i) {
      float part = 0;
      for (int j = 0; j < Columns; ++j) part += q[j] * k[i][j];
      part = across_lanes(part, Sum());
      scores[i] = i < count ? part * scale : -INFINITY;
      next = max(next, scores[i]);
    }
    const float fade = exp2f(most - next);
    most = next;
    sum *= fade;
    for (float& number : out) number *= fade;
#pragma unroll
    for (int i = 0; i < Tokens; ++i) {
      const float weight = exp2f(scores[i] - next);
      sum += weight;
      for (int j = 0; j < Columns; ++j) out[j] += weight * v[i][j];
    }
  }
};

template <int Columns, int Queries>
__global__ void __launch_bounds__(kWarps* kLanes) decode_spans(Decode step, Spans spans) {
  constexpr int kTokens = Columns > 4 ? 4 : 8;  // Read at once.
  const AttentionShape& shape = step.shape;
  const int lane = threadIdx.x % kLanes;
  const unsigned warp = blockIdx.x * kWarps + threadIdx.x / kLanes;
  const int share = warp % spans.shares;
  const int key_head = warp / spans.shares % shape.key_heads;
  const int span = warp / spans.shares / shape.key_heads % spans.count;
  const int record = warp / spans.shares / shape.key_heads / spans.count;
  if (record >= shape.batch) return;
  const int group = shape.heads / shape.key_heads;
  const int first_head = record * shape.heads + key_head * group + share * Queries;
  const int heads = min(Queries, group - share * Queries);
  const int length = step.lengths != nullptr ? step.lengths[record] : shape.keys;
  bool broken = length < 1 || length > shape.keys;

  Query<Columns> queries[Queries];
#pragma unroll
  for (int h = 0; h < Queries; ++h)
    load(queries[h].q, step.q + std::size_t{1} * (first_head + h) * shape.width, shape.width, h < heads);

  const int first = span * spans.tokens;
  const int count = broken ? 0 : min(spans.tokens, length - first);
  for (int done = 0; done < count; done += kLanes) {
    const int own = done + lane < count ? find_token(step, record, first + done + lane) : 0;
    broken = __any_sync(kAllLanes, own < 0);
    if (broken) break;
    for (int part = 0; part < min(kLanes, count - done); part += kTokens) {
      const int left = count - done - part;
      float k[kTokens][Columns];
      float v[kTokens][Columns];
#pragma unroll
      for (int i = 0; i < kTokens; ++i) {
        const int place = __shfl_sync(kAllLanes, own, part + i) + key_head * shape.width;
        load(k[i], step.k + place, shape.width, i < left);
        load(v[i], step.v + place, shape.width, i < left);
      }
#pragma unroll
      for (Query<Columns>& query : queries) query.absorb(k, v, left, shape.scale);
    }
  }

#pragma unroll
  for (int h = 0; h < Queries; ++h) {
    if (h >= heads) break;
    const Query<Columns>& query = queries[h];
    const float sum = broken ? NAN : query.sum;
    const std::size_t head = first_head + h;
    const bool is_whole = spans.count == 1;
    float* to = is_whole ? step.out + head * shape.width
                         : spans.sums + (head * spans.count + span) * (shape.width + 2);
#pragma unroll
    for (int j = 0; j < Columns; ++j) {
      if (j * kLanes + lane < shape.width)
        to[j * kLanes + lane] = is_whole ? query.out[j] / sum : query.out[j];
    }
    if (!is_whole && lane < 2) to[shape.width + lane] = lane == 0 ? query.most : sum;
  }
}

struct JoinSpans {
  Spans spans;
  float* out;
  int width;

  __device__ void operator()(std::size_t index) const {
    const int i = index;
    const float* first = spans.sums + std::size_t{1} * (i / width) * spans.count * (width + 2);
    float most = -INFINITY;
#pragma unroll 8
    for (int span = 0; span < spans.count; ++span) most = max(most, first[span * (width + 2) + width]);
    float total = 0;
    float sum = 0;
#pragma unroll 8
    for (int span = 0; span < spans.count; ++span) {
      const float* part = first + span * (width + 2);
      const float fade = exp2f(part[width] - most);
      total += fade * part[i % width];
      sum += fade * part[width + 1];
    }
    out[i] = total / sum;
  }
};

template <int Columns, int Queries>
void launch_with(const Decode& step) {
  constexpr std::size_t kMostSpans = 256;  // One thread joins them.
  const AttentionShape& shape = step.shape;
  const std::size_t shares = divide_up(shape.heads / shape.key_heads, Queries);
  const std::size_t warps = shares * shape.key_heads * shape.batch;
  const std::size_t wanted = std::min(kMostSpans, divide_up(kWantedWarps, warps));
  const std::size_t tokens =
      std::min<std::size_t>(round_up(divide_up(shape.keys, wanted), kLanes), shape.keys);
  const std::size_t count = divide_up(shape.keys, tokens);
  const std::size_t heads = std::size_t{1} * shape.batch * shape.heads;
  const std::shared_ptr<void> sums =
      count == 1 ? nullptr : Context::current().allocate(heads * count * (shape.width + 2) * sizeof(float));
  const Spans spans = {static_cast<int>(count), static_cast<int>(tokens), static_cast<int>(shares),
                       static_cast<float*>(sums.get())};
  start(decode_spans<Columns, Queries>, divide_up(warps * count, kWarps), kWarps * kLanes, step, spans);
  if (count > 1) gpu::run(nullptr, JoinSpans{spans, step.out, shape.width}, heads * shape.width);
}

template <int Width>
void launch_for(const Decode& step) {
  const bool shares_keys = step.shape.heads > step.shape.key_heads;
  shares_keys ? launch_with<Width / kLanes, 4>(step) : launch_with<Width / kLanes, 1>(step);
}

}  // namespace

void launch(const Decode& step) {
  if (step.shape.width <= 64) return launch_for<64>(step);
  step.shape.width <= 128 ? launch_for<128>(step) : launch_for<kWidestHead>(step);
}

}  // namespace tercet::floats
