// Attention for one query a record, which is bound by reading the cache. A warp reads one span of one key
// head's tokens, for several of the queries that share it. A second kernel joins the spans.

#include <algorithm>
#include <cfloat>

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

/// One lane's part of a row. A warp reads several tokens at once, each with a team of lanes.
constexpr int kColumns = 8;
using Columns = float[kColumns];

/// The tokens that a team reads before it uses any.
constexpr int kTurns = 4;

/// Where those columns lie, in packs of `Count`.
template <int Team, int Count>
struct Places {
  int width;

  __device__ int column(int j) const { return (j / Count * Team + threadIdx.x % Team) * Count + j % Count; }

  /// A column beyond the row repeats its last pack, since a load with a condition is waited for at once.
  __device__ __forceinline__ void load(Columns& row, const float* from) const {
#pragma unroll
    for (int j = 0; j < kColumns; j += Count) {
      const float* place = from + min(column(j), width - Count);
      if constexpr (Count == 4) {
        asm volatile("ld.volatile.global.v4.f32 {%0,%1,%2,%3}, [%4];"
                     : "=f"(row[j]), "=f"(row[j + 1]), "=f"(row[j + 2]), "=f"(row[j + 3])
                     : "l"(place));
      } else {
        row[j] = *place;
      }
    }
  }
};

/// One query's running softmax over the tokens of one team.
template <int Team>
struct Query {
  Columns q;
  Columns out = {};
  float most = -FLT_MAX;
  float sum = 0;

  __device__ __forceinline__ void raise_to(float next) {
    const float fade = exp2f(most - next);
    most = next;
    sum *= fade;
    for (float& number : out) number *= fade;
  }

  /// Of the warp's tokens, from this team's first on, `count` are present.
  __device__ __forceinline__ void absorb(const Columns (&k)[kTurns], const Columns (&v)[kTurns], int count) {
    float scores[kTurns];
    float next = most;
#pragma unroll
    for (int i = 0; i < kTurns; ++i) {
      float part = 0;
      for (int j = 0; j < kColumns; ++j) part += q[j] * k[i][j];
      part = across_lanes<Team>(part, Sum());
      scores[i] = i * (kLanes / Team) < count ? part : -INFINITY;
      next = max(next, scores[i]);
    }
    raise_to(next);
#pragma unroll
    for (int i = 0; i < kTurns; ++i) {
      const float weight = exp2f(scores[i] - next);
      sum += weight;
      for (int j = 0; j < kColumns; ++j) out[j] += weight * v[i][j];
    }
  }

  __device__ __forceinline__ void join_teams() {
#pragma unroll
    for (int distance = Team; distance < kLanes; distance *= 2) {
      raise_to(max(most, __shfl_xor_sync(kAllLanes, most, distance)));
      sum += __shfl_xor_sync(kAllLanes, sum, distance);
      for (float& number : out) number += __shfl_xor_sync(kAllLanes, number, distance);
    }
  }
};

template <int Team, int Count, int Queries>
__global__ void __launch_bounds__(kWarps* kLanes, Queries > 4 ? 2 : 3)
    decode_spans(Decode step, Spans spans) {
  constexpr int kTeams = kLanes / Team;
  const AttentionShape& shape = step.shape;
  const Places<Team, Count> places = {shape.width};
  const int lane = threadIdx.x % kLanes;
  // The shuffle shows the compiler that a warp's lanes take the same branches.
  const unsigned warp = blockIdx.x * kWarps + __shfl_sync(kAllLanes, threadIdx.x / kLanes, 0);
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

  Query<Team> queries[Queries];
#pragma unroll
  for (int h = 0; h < Queries; ++h) {
    places.load(queries[h].q, step.q + (first_head + min(h, heads - 1)) * shape.width);
    for (int j = 0; j < kColumns; ++j) queries[h].q[j] *= places.column(j) < shape.width ? shape.scale : 0;
  }

  const int first = span * spans.tokens;
  const int count = broken ? 0 : min(spans.tokens, length - first);
  const auto look_up = [&](int done) {
    return find_token(step, record, first + min(done + lane, count - 1));
  };
  int upcoming = count > 0 ? look_up(0) : 0;
#pragma unroll 1
  for (int done = 0; done < count; done += kLanes) {
    const int own = upcoming;
    upcoming = look_up(done + kLanes);
    broken = __any_sync(kAllLanes, own < 0);
    if (broken) break;
#pragma unroll 1
    for (int part = 0; part < min(kLanes, count - done); part += kTurns * kTeams) {
      const int token = part + lane / Team;
      Columns k[kTurns];
      Columns v[kTurns];
      // The loads are volatile and the values come first, or the compiler would put those off until the
      // scores are done, and wait twice.
#pragma unroll
      for (int i = 0; i < 2 * kTurns; ++i) {
        const int place = __shfl_sync(kAllLanes, own, token + i % kTurns * kTeams) + key_head * shape.width;
        i < kTurns ? places.load(v[i], step.v + place) : places.load(k[i - kTurns], step.k + place);
      }
      // Eight queries' registers leave too few warps to hide the memory's delay, so it is asked a turn ahead.
      if constexpr (Queries > 4) {
        constexpr int kLines = Team / kTurns;  // Of 32 floats, in a token.
        const int next = part + kTurns * kTeams;
        const int token_start =
            __shfl_sync(kAllLanes, next < kLanes ? own : upcoming, next % kLanes + lane / kLines);
        const int place =
            max(token_start, 0) + key_head * shape.width + min(lane % kLines * 32, shape.width - 1);
        for (const float* cache : {step.k, step.v})
          asm volatile("prefetch.global.L2 [%0];" ::"l"(cache + place));
      }
#pragma unroll
      for (Query<Team>& query : queries) query.absorb(k, v, count - done - token);
    }
  }

#pragma unroll
  for (int h = 0; h < Queries; ++h) {
    Query<Team>& query = queries[h];
    query.join_teams();
    if (h >= heads || lane >= Team) continue;
    const float sum = broken ? NAN : query.sum;
    const std::size_t head = first_head + h;
    const bool is_whole = spans.count == 1;
    const float factor = is_whole ? 1 / sum : 1;
    float* to = is_whole ? step.out + head * shape.width
                         : spans.sums + (head * spans.count + span) * (shape.width + 2);
#pragma unroll
    for (int j = 0; j < kColumns; ++j) {
      if (places.column(j) < shape.width) to[places.column(j)] = query.out[j] * factor;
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
#pragma unroll 16
    for (int span = 0; span < spans.count; ++span) most = max(most, first[span * (width + 2) + width]);
    float total = 0;
    float sum = 0;
#pragma unroll 16
    for (int span = 0; span < spans.count; ++span) {
      const float* part = first + span * (width + 2);
      const float fade = exp2f(part[width] - most);
      total += fade * part[i % width];
      sum += fade * part[width + 1];
    }
    out[i] = total / sum;
  }
};

template <int Team, int Count, int Queries>
void launch_with(const Decode& step) {
  constexpr std::size_t kMostSpans = 128;  // One thread joins them.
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
  start(decode_spans<Team, Count, Queries>, divide_up(warps * count, kWarps), kWarps * kLanes, step, spans);
  if (count > 1) gpu::run(nullptr, JoinSpans{spans, step.out, shape.width}, heads * shape.width);
}

template <int Width>
void launch_for(const Decode& step) {
  constexpr int kTeam = Width / kColumns;
  if (step.shape.width % 4 != 0 || !are_aligned_to_16(step.q, step.k, step.v))
    return launch_with<kTeam, 1, 1>(step);
  const int group = step.shape.heads / step.shape.key_heads;
  if (group == 1) return launch_with<kTeam, 4, 1>(step);
  group <= 4 ? launch_with<kTeam, 4, 4>(step) : launch_with<kTeam, 4, 8>(step);
}

}  // namespace

void launch(const Decode& step) {
  if (step.shape.width <= 64) return launch_for<64>(step);
  step.shape.width <= 128 ? launch_for<128>(step) : launch_for<kWidestHead>(step);
}

}  // namespace tercet::floats
