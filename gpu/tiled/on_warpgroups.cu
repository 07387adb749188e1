// Tiled attention for Hopper. Two groups of four warps multiply, each at its own pace, so that one's softmax
// overlaps the other's products. One thread of a third group feeds the copy engine.

#include "gpu/tiled/hopper.cuh"

#pragma nv_diag_suppress 177  // The code for other cards uses little of this.

namespace tercet::floats {
namespace {

constexpr int kFeeder = kQueryWarps * kLanes;
constexpr int kThreads = kFeeder + 4 * kLanes;
constexpr int kTileKeys = kBlockQueries;  // So one form of map serves queries and keys.
constexpr int kStages = 2;
constexpr int kSwizzleBytes = 1024;

struct Maps {
  CUtensorMap q;
  CUtensorMap k;
  CUtensorMap v;
};

/// The barriers of a ring of tiles.
struct Ring {
  Barrier filled[kStages];
  Barrier used[kStages];

  __device__ void await_filled(int tile) { filled[tile % kStages].wait(tile / kStages); }

  __device__ void release(int tile) {
    if (threadIdx.x % kLanes == 0) used[tile % kStages].arrive();
  }
};

template <Halves Type, int Width>
struct Shared {
  Tile<kBlockQueries, Width> queries;
  Tile<kTileKeys, Width> keys[kStages];
  Tile<kTileKeys, Width> values[kStages];
  Noise<Type, Width> noise;
  Ring key_ring;
  Ring value_ring;
  Barrier queries_filled;

  __device__ void prepare() {
    for (int stage = 0; stage < kStages; ++stage) {
      key_ring.filled[stage].prepare(1);
      key_ring.used[stage].prepare(kQueryWarps);
      value_ring.filled[stage].prepare(1);
      value_ring.used[stage].prepare(kQueryWarps);
    }
    queries_filled.prepare(1);
    gpu::show_to_warpgroups();
  }
};

template <Halves Type, int Width>
__device__ __forceinline__ void feed(const Maps& maps, const Share& share, Shared<Type, Width>& shared) {
  start_filling(shared.queries, maps.q, share.record, share.first, share.head, shared.queries_filled);
  for (int tile = 0; tile * kTileKeys < share.keys; ++tile) {
    const int stage = tile % kStages;
    const auto refill = [&](Tile<kTileKeys, Width>& into, const CUtensorMap& map, Ring& ring) {
      if (tile >= kStages) ring.used[stage].wait(tile / kStages - 1);
      start_filling(into, map, share.record, tile * kTileKeys, share.key_head, ring.filled[stage]);
    };
    refill(shared.keys[stage], maps.k, shared.key_ring);
    refill(shared.values[stage], maps.v, shared.value_ring);
  }
}

template <Halves Type, int Width>
__device__ __forceinline__ void attend(const TiledAttend& step, const Share& share,
                                       Shared<Type, Width>& shared) {
  constexpr int kRowLines = kPanelWidth / kLineWidth;
  constexpr int kPanelLines = kTileKeys * kRowLines;
  // Noise that is drawn between tiles holds up the softmax. So half is drawn while the first tiles are on
  // their way, and each group draws the rest while the other multiplies: one before its tiles, and one after.
  const bool leads = threadIdx.x < kFeeder / 2;
  shared.noise.draw(step, share, 0);
  if (!leads) shared.noise.draw(step, share, 1);
  shared.queries_filled.wait(0);
  QueryRows<Type, Width> rows(step, share, shared.queries);
  Panel scores[kTileKeys / kPanelWidth] = {};
  for (int tile = 0; tile * kTileKeys < share.keys; ++tile) {
    const unsigned keys = gpu::shared_address(&shared.keys[tile % kStages]) / sizeof(Line) % (1 << 14);
    shared.key_ring.await_filled(tile);
    multiply(scores, rows.q, [&](int i, int part) {
      const unsigned line = keys + i / 4 * kPanelLines + part * kPanelWidth * kRowLines + i % 4 * 2;
      start_product<Type, false>(scores[part], rows.q[i], line, i > 0);
    });
    shared.key_ring.release(tile);

    Fragment weights[kTileKeys / 16];
    rows.weigh(scores, tile * kTileKeys, weights);

    const unsigned values = gpu::shared_address(&shared.values[tile % kStages]) / sizeof(Line) % (1 << 14);
    shared.value_ring.await_filled(tile);
    multiply(rows.out, weights, [&](int i, int part) {
      start_product<Type, true>(rows.out[part], weights[i], values + part * kPanelLines + 16 * i * kRowLines,
                                true);
    });
    shared.value_ring.release(tile);
  }
  rows.finish();
  if (leads) shared.noise.draw(step, share, 1);
  rows.store(shared.noise);
}

/// The bound on its threads tells the host whether it has a body.
template <Halves Type, int Width>
__global__ void __launch_bounds__(gpu::kHasWarpgroups ? kThreads : kLanes, 1)
    attend_on_warpgroups(const __grid_constant__ TiledAttend step, const __grid_constant__ Maps maps) {
  if constexpr (gpu::kHasWarpgroups) {
    extern __shared__ Line memory[];
    const unsigned skipped = -gpu::shared_address(memory) % kSwizzleBytes / sizeof(Line);
    auto& shared = *reinterpret_cast<Shared<Type, Width>*>(memory + skipped);
    const Share share(step.shape);
    if (threadIdx.x == kFeeder) shared.prepare();
    __syncthreads();
    if (threadIdx.x >= kFeeder) {
      asm volatile("setmaxnreg.dec.sync.aligned.u32 40;");
      if (threadIdx.x == kFeeder) feed(maps, share, shared);
    } else {
      asm volatile("setmaxnreg.inc.sync.aligned.u32 232;");
      attend<Type>(step, share, shared);
    }
  }
}

/// It is the driver's, which nothing here links.
auto* find_map_encoder() {
  void* function = nullptr;
#if CUDART_VERSION >= 12050
  const cudaError_t status =
      cudaGetDriverEntryPointByVersion("cuTensorMapEncodeTiled", &function, 12000, cudaEnableDefault);
#else
  const cudaError_t status = cudaGetDriverEntryPoint("cuTensorMapEncodeTiled", &function, cudaEnableDefault);
#endif
  gpu::check(status, "looking for a function of the driver");
  ensure(function != nullptr, "the driver cannot describe tensors to the copy engine");
  return reinterpret_cast<decltype(&cuTensorMapEncodeTiled)>(function);
}

CUtensorMap map_of(const void* tensor, cuuint64_t batch, cuuint64_t tokens, cuuint64_t heads,
                   cuuint64_t width) {
  static auto* const encode = find_map_encoder();
  const cuuint64_t sizes[] = {width, heads, tokens, batch};
  const cuuint64_t bytes[] = {2 * width, 2 * width * heads, 2 * width * heads * tokens};
  const cuuint32_t box[] = {kPanelWidth, 1, kTileKeys, 1};
  const cuuint32_t steps[] = {1, 1, 1, 1};
  CUtensorMap map;
  const CUresult status = encode(&map, CU_TENSOR_MAP_DATA_TYPE_UINT16, 4, const_cast<void*>(tensor), sizes,
                                 bytes, box, steps, CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                                 CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
  ensure(status == CUDA_SUCCESS, "the driver refused a tensor's shape, with code ", static_cast<int>(status));
  return map;
}

}  // namespace

bool launch_on_warpgroups(const TiledAttend& step) {
  return with_form(step, [&](auto type, auto width) {
    const auto kernel = attend_on_warpgroups<type(), width()>;
    cudaFuncAttributes compiled = {};
    gpu::check(cudaFuncGetAttributes(&compiled, kernel), "loading a kernel");
    if (compiled.maxThreadsPerBlock != kThreads) return false;
    const AttentionShape& shape = step.shape;
    const Maps maps = {map_of(step.q, shape.batch, shape.queries, shape.heads, shape.width),
                       map_of(step.k, shape.batch, shape.keys, shape.key_heads, shape.width),
                       map_of(step.v, shape.batch, shape.keys, shape.key_heads, shape.width)};
    start_shares(kernel, kThreads, sizeof(Shared<type(), width()>) + kSwizzleBytes, step, maps);
    return true;
  });
}

}  // namespace tercet::floats
