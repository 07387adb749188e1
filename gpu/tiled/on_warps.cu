// Tiled attention for any card from compute capability 8.0. All threads copy the next tile while each warp
// multiplies by this one.

#include "gpu/tiled/query_rows.cuh"

namespace tercet::floats {
namespace {

constexpr int kThreads = kQueryWarps * kLanes;
constexpr int kTileKeys = kPanelWidth;

template <int Width>
struct Tiles {
  Tile<kBlockQueries, Width> queries;
  Tile<kTileKeys, Width> keys[2];
  Tile<kTileKeys, Width> values[2];
};

/// Starts to fill `tile` with one head of `count` tokens, from row `first` of `tensor` on, and then with
/// zeros.
template <int Rows, int Width>
__device__ void start_filling(Tile<Rows, Width>& tile, const void* tensor, unsigned first, int count,
                              int heads, int width) {
  const int lines = width / kLineWidth;
  for (int i = threadIdx.x; i < Rows * tile.kLines; i += kThreads) {
    const int row = i / tile.kLines;
    const int line = i % tile.kLines;
    const bool present = row < count && line < lines;
    const unsigned place = present ? (first + row * heads) * lines + line : 0;
    gpu::start_copy(&tile.at(row, line), static_cast<const Line*>(tensor) + place, present);
  }
}

#define TERCET_MMA(type)                                           \
  asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type       \
      ".f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};" \
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]) \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]))

/// Adds 8 columns of a product, 16 deep.
template <Halves Type>
__device__ __forceinline__ void add_columns(float* sums, const Fragment& a, const std::uint32_t* b) {
  if constexpr (Type == Halves::fp16) {
    TERCET_MMA("f16");
  } else {
    TERCET_MMA("bf16");
  }
}

/// panel += a · bᵀ for the 16 columns of `tile` from `16 · step` on. With `Transposed`, it is a · b for its
/// 16 rows from there on, and its columns from `64 · part` on.
template <Halves Type, bool Transposed, int Width>
__device__ __forceinline__ void add_product(Panel& panel, const Fragment& a, Tile<kTileKeys, Width>& tile,
                                            int step, int part) {
  const unsigned lane = threadIdx.x % kLanes;
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    Fragment b;
    if constexpr (Transposed) {
      asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
                   : "=r"(b[0]), "=r"(b[1]), "=r"(b[2]), "=r"(b[3])
                   : "r"(gpu::shared_address(&tile.at(16 * step + lane % 16, 8 * part + 2 * i + lane / 16)))
                   : "memory");
    } else {
      gpu::load_fragment(b, &tile.at(16 * i + lane / 16 * 8 + lane % 8, 2 * step + lane / 8 % 2));
    }
    add_columns<Type>(&panel[8 * i], a, &b[0]);
    add_columns<Type>(&panel[8 * i + 4], a, &b[2]);
  }
}

template <Halves Type, int Width>
__global__ void __launch_bounds__(kThreads) attend_on_warps(const __grid_constant__ TiledAttend step) {
  if constexpr (kHasHalves) {
    extern __shared__ Line shared[];
    auto& tiles = *reinterpret_cast<Tiles<Width>*>(shared);
    const AttentionShape& shape = step.shape;
    const Share share(shape);
    const auto start_tile = [&](int key) {
      const unsigned first = (share.record * shape.keys + key) * shape.key_heads + share.key_head;
      const int stage = key / kTileKeys % 2;
      start_filling(tiles.keys[stage], step.k, first, share.keys - key, shape.key_heads, shape.width);
      start_filling(tiles.values[stage], step.v, first, share.keys - key, shape.key_heads, shape.width);
    };
    const auto await_tiles = [] {
      gpu::close_copy_group();
      gpu::await_copy_groups<0>();
      __syncthreads();
    };

    start_filling(tiles.queries, step.q, share.row_of(shape, 0), share.queries, shape.heads, shape.width);
    start_tile(0);
    await_tiles();
    QueryRows<Type, Width> rows(step, share, tiles.queries);
    for (int key = 0; key < share.keys; key += kTileKeys) {
      const int stage = key / kTileKeys % 2;
      if (key + kTileKeys < share.keys) start_tile(key + kTileKeys);
      Panel scores[1] = {};
#pragma unroll
      for (int i = 0; i < rows.kSteps; ++i)
        add_product<Type, false>(scores[0], rows.q[i], tiles.keys[stage], i, 0);
      Fragment weights[4];
      rows.weigh(scores, key, weights);
#pragma unroll
      for (int i = 0; i < 4 * rows.kPanels; ++i)
        add_product<Type, true>(rows.out[i / 4], weights[i % 4], tiles.values[stage], i % 4, i / 4);
      await_tiles();
    }
    rows.finish();
    // Some cards have no room for the noise until the keys are done with.
    auto& noise = reinterpret_cast<Noise<Type, Width>&>(tiles.keys);
    static_assert(sizeof noise <= sizeof tiles.keys);
    noise.draw(step, share, 0);
    noise.draw(step, share, 1);
    rows.store(noise);
  }
}

}  // namespace

void launch(const TiledAttend& step) {
  with_form(step, [&](auto type, auto width) {
    const auto kernel = attend_on_warps<type(), width()>;
    require_halves(kernel);
    if (!launch_on_warpgroups(step)) start_shares(kernel, kThreads, sizeof(Tiles<width()>), step);
  });
}

}  // namespace tercet::floats
