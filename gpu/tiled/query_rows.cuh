#pragma once

// What both tiled kernels share. A block has 128 queries of one head, and goes through that head's keys a
// tile at a time. Each of its first eight warps keeps 16 of the queries, their running softmax and their
// output in registers.

#include "gpu/tensor_core.cuh"
#include "gpu/tiled/halves.cuh"

namespace tercet::floats {

inline constexpr int kBlockQueries = 128;
inline constexpr int kWarpQueries = 16;
inline constexpr int kQueryWarps = kBlockQueries / kWarpQueries;
inline constexpr int kPanelWidth = 64;

/// A warp's part of a product, 16 rows by 64 columns. Entries 4j to 4j + 3 of lane 4g + t are columns 8j + 2t
/// and the next, of row g and then of row g + 8.
using Panel = float[32];

/// 16 rows by 16 columns of the left side of a product, in the order of two Panel columns.
using Fragment = std::uint32_t[4];

/// Rows in shared memory, in panels whose lines are swizzled as the copy engine and the tensor cores expect.
template <int Rows, int Width>
struct Tile {
  static constexpr int kLines = Width / kLineWidth;

  Line panels[Width / kPanelWidth][Rows][8];

  __device__ __forceinline__ Line& at(unsigned row, unsigned line) {
    return panels[line / 8][row][(line ^ row) % 8];
  }
};

/// A block's part of the work.
struct Share {
  __device__ explicit Share(const AttentionShape& shape) {
    const unsigned blocks = divide_up(shape.queries, kBlockQueries);
    first = (blocks - 1 - blockIdx.x % blocks) * kBlockQueries;  // The longest work starts first.
    head = blockIdx.x / blocks % shape.heads;
    record = blockIdx.x / blocks / shape.heads;
    key_head = head / (shape.heads / shape.key_heads);
    queries = min(kBlockQueries, shape.queries - first);
    keys = keys_seen_by(shape, kBlockQueries - 1);
  }

  __device__ int keys_seen_by(const AttentionShape& shape, int query) const {
    return shape.causal ? min(shape.keys, shape.keys - shape.queries + first + query + 1) : shape.keys;
  }

  /// The number of a query's row in the whole tensor.
  __device__ unsigned row_of(const AttentionShape& shape, int query) const {
    return (record * shape.queries + first + query) * shape.heads + head;
  }

  int record;
  int head;
  int key_head;
  int first;
  int queries;
  int keys;
};

/// The lines of the output that the calling thread writes. They are among its warp's rows.
template <int Width>
struct OutputTurns {
  static constexpr int kLines = Width / kLineWidth;
  static constexpr int kCount = kWarpQueries * kLines / kLanes;

  __device__ static unsigned line() { return threadIdx.x % kLines; }

  __device__ static int query(int turn) {
    return threadIdx.x / kLanes * kWarpQueries + (turn * kLanes + threadIdx.x % kLanes) / kLines;
  }
};

/// The noise of a block's output, in shared memory. A thread reads only what it drew.
template <Halves Type, int Width>
class Noise {
 public:
  /// Draws half 0 or 1 of the calling thread's lines, if `step` has noise.
  __device__ __forceinline__ void draw(const TiledAttend& step, const Share& share, int half) {
    if (step.noise.clip == 0) return;
#pragma unroll
    for (int turn = half * Turns::kCount / 2; turn < (half + 1) * Turns::kCount / 2; ++turn)
      lines_[turn][threadIdx.x] =
          draw_line<Type>(step.noise, share.row_of(step.shape, Turns::query(turn)), Turns::line());
  }

  __device__ __forceinline__ void add_to(Line (&finished)[OutputTurns<Width>::kCount]) const {
#pragma unroll
    for (int turn = 0; turn < Turns::kCount; ++turn)
      finished[turn] = add_lines<Type>(finished[turn], lines_[turn][threadIdx.x]);
  }

 private:
  using Turns = OutputTurns<Width>;

  Line lines_[Turns::kCount][kQueryWarps * kLanes];
};

template <Halves Type, int Width>
class QueryRows {
 public:
  static constexpr int kSteps = Width / 16;
  static constexpr int kPanels = Width / kPanelWidth;

  /// `tile` holds the block's queries. This warp's rows of it are its own from now on.
  __device__ QueryRows(const TiledAttend& step, const Share& share, Tile<kBlockQueries, Width>& tile)
      : step_(step), share_(share), tile_(tile) {
#pragma unroll
    for (int i = 0; i < kSteps; ++i)
      gpu::load_fragment(q[i], &tile.at(first_ + lane_ % 16, 2 * i + lane_ / 16));
  }

  /// Turns the scores of the keys from `key` on into their weights, and fades `out` to match.
  template <int Panels>
  __device__ __forceinline__ void weigh(Panel (&scores)[Panels], int key, Fragment (&weights)[4 * Panels]) {
    const AttentionShape& shape = step_.shape;
    if (key + Panels * kPanelWidth > share_.keys_seen_by(shape, first_)) {
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        const int seen = share_.keys_seen_by(shape, own_row(half)) - key - lane_ % 4 * 2;
        each(scores, half, [&](float& score, int column) { score = column < seen ? score : -INFINITY; });
      }
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float most = most_[half];
      each(scores, half, [&](float score, int) { most = max(most, score); });
      most = across_lanes<4>(most, Most());
      const float fade = exp2f((most_[half] - most) * shape.scale);
      const float shift = most * shape.scale;
      most_[half] = most;
      sums_[half] *= fade;
      each(out, half, [&](float& number, int) { number *= fade; });
      each(scores, half,
           [&](float& score, int) { sums_[half] += score = exp2f(score * shape.scale - shift); });
    }
#pragma unroll
    for (int i = 0; i < 16 * Panels; ++i)
      weights[i / 4][i % 4] = pack<Type>(scores[i / 16][i % 16 * 2], scores[i / 16][i % 16 * 2 + 1]);
  }

  /// Puts the finished rows, clipped if there is noise, where the queries were.
  __device__ __forceinline__ void finish() {
    __syncwarp();
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      float factor = 1 / across_lanes<4>(sums_[half], Sum());
      if (step_.noise.clip > 0) {
        float squares[2] = {};
        each(out, half, [&](float number, int column) { squares[column % 2] += number * number; });
        factor *= clip_factor(step_.noise, across_lanes<4>(squares[0] + squares[1], Sum()) * factor * factor);
      }
#pragma unroll
      for (int line = 0; line < Width / kLineWidth; ++line) {
        const float* pair = &out[line / 8][line % 8 * 4 + 2 * half];
        reinterpret_cast<std::uint32_t*>(&tile_.at(own_row(half), line))[lane_ % 4] =
            pack<Type>(factor * pair[0], factor * pair[1]);
      }
    }
    __syncwarp();
  }

  /// Writes them out, with the block's `noise` if it has any.
  __device__ __forceinline__ void store(const Noise<Type, Width>& noise) {
    const int lines = step_.shape.width / kLineWidth;
    Line finished[Turns::kCount];
#pragma unroll
    for (int turn = 0; turn < Turns::kCount; ++turn)
      finished[turn] = tile_.at(Turns::query(turn), Turns::line());
    if (step_.noise.clip > 0) noise.add_to(finished);
#pragma unroll
    for (int turn = 0; turn < Turns::kCount; ++turn) {
      if (Turns::query(turn) < share_.queries && Turns::line() < lines)
        static_cast<Line*>(
            step_.out)[share_.row_of(step_.shape, Turns::query(turn)) * lines + Turns::line()] =
            finished[turn];
    }
  }

  Fragment q[kSteps];
  Panel out[kPanels] = {};

 private:
  using Turns = OutputTurns<Width>;

  __device__ int own_row(int half) const {
    return first_ + 8 * half + lane_ / 4;
  }

  /// Calls visit(entry, column) for this lane's entries of one of its two rows. Columns count from its first.
  template <int Panels, class Visit>
  __device__ __forceinline__ static void each(Panel (&panels)[Panels], int half, const Visit& visit) {
#pragma unroll
    for (int i = 0; i < 16 * Panels; ++i)
      visit(panels[i / 16][i % 16 / 2 * 4 + 2 * half + i % 2], i / 2 * 8 + i % 2);
  }

  const TiledAttend& step_;
  const Share& share_;
  Tile<kBlockQueries, Width>& tile_;
  int first_ = threadIdx.x / kLanes * kWarpQueries;
  int lane_ = threadIdx.x % kLanes;
  float most_[2] = {-INFINITY, -INFINITY};
  float sums_[2] = {};  ///< Of this lane's weights alone.
};

/// Calls use(type, width) with the template arguments that suit `step`, as integral constants.
template <class Use>
auto with_form(const TiledAttend& step, const Use& use) {
  const auto with_type = [&](auto width) {
    return step.type == Halves::fp16 ? use(std::integral_constant<Halves, Halves::fp16>(), width)
                                     : use(std::integral_constant<Halves, Halves::bf16>(), width);
  };
  return step.shape.width <= kPanelWidth ? with_type(std::integral_constant<int, kPanelWidth>())
                                         : with_type(std::integral_constant<int, kWidestTiledHead>());
}

/// Starts a block for each Share.
template <class... Arguments>
void start_shares(void (*kernel)(TiledAttend, Arguments...), unsigned threads, int shared_bytes,
                  const TiledAttend& step, const Arguments&... arguments) {
  gpu::check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes),
             "asking for shared memory");
  const std::size_t blocks =
      divide_up(step.shape.queries, kBlockQueries) * step.shape.heads * step.shape.batch;
  kernel<<<blocks, threads, shared_bytes>>>(step, arguments...);
  gpu::check(cudaGetLastError(), "launching a kernel");
}

/// False, with nothing done, unless both the card and the build have Hopper's own instructions.
bool launch_on_warpgroups(const TiledAttend& step);

}  // namespace tercet::floats
