#pragma once

// The forms of the fused kernel. Each takes the left matrix's bytes as unsigned digits, adds the product of
// digits i and j to sum i + j, and joins the sums into words. Sums 0 to 3 have at most four products of 255 ·
// 128 for each step of a segment, so they stay below 2^31. The others may wrap: what they lose lies above
// bit 64. The right matrix has `Kept` digits: as many as the result, or the two of a short.

#include <type_traits>

#include "gpu/product_part.cuh"
#include "gpu/tensor_core.cuh"

namespace tercet::gpu {

static_assert(4 * 255 * 128 * Planes::kMaxSegment < std::size_t{1} << 31);

template <int Digits>
__device__ __forceinline__ Word join(const std::int32_t (&sums)[Digits][4], int entry) {
  Word word = 0;
#pragma unroll
  for (int place = 0; place < Digits; ++place)
    word += static_cast<Word>(std::int64_t{sums[place][entry]}) << (8 * place);
  return word;
}

/// For a few rows, where reading the weights is all the cost. They go straight to registers, 16 bytes a lane,
/// and the warps take turns along the depth. The order of depths within a step is the same on both sides, so
/// it need not be the instruction's.
template <int Digits, int Kept>
struct ThinForm {
  static constexpr unsigned kWarps = 4;
  static constexpr unsigned kRows = 8;
  static constexpr unsigned kColumns = 16;
  static constexpr unsigned kThreads = 32 * kWarps;
  static constexpr unsigned kBlocksPerProcessor = 3;
  static constexpr unsigned kLeastSpan = 512;
  static constexpr unsigned kStep = 64;
  using Shared = Word[kWarps][kRows][kColumns];

  static __device__ __forceinline__ void run(const Part& part, Shared& totals) {
    const unsigned warp = threadIdx.x / 32;
    const unsigned group = threadIdx.x % 32 / 4;
    const unsigned member = threadIdx.x % 4;
    std::int32_t sums[Digits][4] = {};
    for (unsigned step = part.begin + warp * kStep; step < part.end; step += kWarps * kStep) {
      const unsigned depth = step + 16 * member;
      uint4 right[Kept][2] = {};
      if (depth < part.end) {
#pragma unroll
        for (int i = 0; i < 2 * Kept; ++i)
          right[i / 2][i % 2] = load_once(part.right(group + i % 2 * 8, i / 2) + depth);
      }
      Quad left[4];
#pragma unroll
      for (int i = 0; i < 4; ++i) left[i] = part.left(group, depth + 4 * i);
#pragma unroll
      for (int j = 0; j < Kept; ++j) {
        const auto& [upper, lower] = right[j];
#pragma unroll
        for (int i = 0; i + j < Digits; ++i) {
          add_signed_by_unsigned(sums[i + j], {upper.x, lower.x, upper.y, lower.y},
                                 {left[0].digits(i), left[1].digits(i)});
          add_signed_by_unsigned(sums[i + j], {upper.z, lower.z, upper.w, lower.w},
                                 {left[2].digits(i), left[3].digits(i)});
        }
      }
    }
#pragma unroll
    for (int entry = 0; entry < 4; ++entry)
      totals[warp][2 * member + entry % 2][group + entry / 2 * 8] = join(sums, entry);
    __syncthreads();
    if (threadIdx.x >= kRows * kColumns) return;
    Word total = 0;
    for (const auto& each : totals) total += each[threadIdx.x / kColumns][threadIdx.x % kColumns];
    part.write(threadIdx.x / kColumns, threadIdx.x % kColumns, total);
  }
};

/// For many rows. Both sides pass through shared memory, 32 deep at a time: the weights by copies that start
/// three steps ahead, and the left matrix through registers, where it is split. Each of eight warps owns 16
/// rows by `Fragments` times 8 columns.
template <int Digits, int Kept, unsigned Rows, unsigned Fragments, unsigned Blocks>
struct TiledForm {
  static constexpr unsigned kRows = Rows;
  static constexpr unsigned kThreads = 256;
  static constexpr unsigned kWarpsDown = kRows / 16;
  static constexpr unsigned kColumns = kThreads / 32 / kWarpsDown * Fragments * 8;
  static constexpr unsigned kBlocksPerProcessor = Blocks;
  static constexpr unsigned kLeastSpan = 192;
  static constexpr unsigned kStep = 32;
  static constexpr unsigned kStages = 4;
  static constexpr unsigned kQuads = kRows * kStep / 4 / kThreads;  // That a thread splits in a step.
  static constexpr bool kByWarpgroups = kHasWarpgroups && kRows == 64 && kColumns == 48;

  union Shared {
    struct {
      uint4 left[2][Digits][2 * kRows];
      uint4 right[kStages][Kept][2 * kColumns];
    };
    Word handed_over[4 * Fragments][kThreads];  ///< After the last step of run_by_warpgroups().
  };

  /// Where half of a step of a row lies in shared memory. No access of a warp meets a bank twice, and this is
  /// the 32-byte swizzle that a warpgroup's instruction reads.
  static __device__ __forceinline__ unsigned line(unsigned row, unsigned half) {
    return 2 * row + (half ^ (row / 4 % 2));
  }

  static __device__ __forceinline__ void copy_right(const Part& part, unsigned step, Shared& shared) {
    // Half of the threads take the even digits, and half the odd.
    static_assert(2 * kColumns <= kThreads / 2);
    const unsigned slot = threadIdx.x % (kThreads / 2) / 2;
    // A lane's sums 2t and 2t + 1 become columns t and t + 4, so that four lanes write 32 bytes side by side.
    const unsigned column = slot / 8 * 8 + slot % 8 / 2 + slot % 2 * 4;
    const unsigned half = threadIdx.x % 2;
    const unsigned first = part.begin + step * kStep;
    const bool present = first + 16 * half < part.end;
    if (first < part.end && column < kColumns) {
#pragma unroll
      for (unsigned pair = 0; pair < Kept; pair += 2) {
        const unsigned digit = pair + threadIdx.x / (kThreads / 2);
        if (digit >= Kept) break;
        start_copy(&shared.right[step % kStages][digit][line(slot, half)],
                   part.right(column, digit) + (present ? first + 16 * half : 0), present);
      }
    }
    close_copy_group();
  }

  static __device__ __forceinline__ void fetch_left(const Part& part, unsigned step, Quad (&quads)[kQuads]) {
    const unsigned first = part.begin + step * kStep;
    if (first >= part.end) return;
#pragma unroll
    for (unsigned i = 0; i < kQuads; ++i)
      quads[i] = part.left((i * kThreads + threadIdx.x) / 8, first + threadIdx.x % 8 * 4);
  }

  static __device__ __forceinline__ void split_left(const Quad (&quads)[kQuads], unsigned step,
                                                    Shared& shared) {
#pragma unroll
    for (unsigned i = 0; i < kQuads; ++i) {
      const unsigned place = line((i * kThreads + threadIdx.x) / 8, threadIdx.x / 4 % 2);
#pragma unroll
      for (int digit = 0; digit < Digits; ++digit) {
        reinterpret_cast<std::uint32_t*>(&shared.left[step % 2][digit][place])[threadIdx.x % 4] =
            quads[i].digits(digit);
      }
    }
  }

  /// Calls `multiply(step, half)` once a step's digits are in shared memory, where `half` is the constant 0
  /// for the first four warps and 1 for the rest. One half loads while the other multiplies.
  template <class Multiply>
  static __device__ __forceinline__ void for_each_step(const Part& part, Shared& shared, Multiply multiply) {
    Quad quads[kQuads] = {};
    fetch_left(part, 0, quads);
    for (unsigned step = 0; step < kStages - 1; ++step) copy_right(part, step, shared);
    split_left(quads, 0, shared);
    await_copy_groups<kStages - 2>();
    if constexpr (kByWarpgroups) show_to_warpgroups();
    fetch_left(part, 1, quads);
    const bool loads_first = __shfl_sync(~0U, threadIdx.x, 0) < kThreads / 2;  // Plainly the same in a warp.
    for (unsigned step = 0; part.begin + step * kStep < part.end; ++step) {
      const auto load_ahead = [&] {
        // This branch also keeps the compiler from splitting, and so waiting for loads, before it multiplies.
        if (part.begin + (step + 1) * kStep >= part.end) return;
        split_left(quads, step + 1, shared);
        await_copy_groups<kStages - 3>();
        if constexpr (kByWarpgroups) show_to_warpgroups();  // Now, or it would wait for the new loads.
        fetch_left(part, step + 2, quads);
        copy_right(part, step + kStages - 1, shared);
      };
      __syncthreads();
      if (loads_first) {
        load_ahead();
        multiply(step, std::integral_constant<int, 0>{});
      } else {
        multiply(step, std::integral_constant<int, 1>{});
        load_ahead();
      }
    }
  }

  /// The corner of what this thread's warp writes.
  static __device__ __forceinline__ unsigned first_row() {
    return threadIdx.x / 32 % kWarpsDown * 16;
  }
  static __device__ __forceinline__ unsigned first_column() {
    return threadIdx.x / 32 / kWarpsDown * Fragments * 8;
  }

  static __device__ __forceinline__ void load_left(std::uint32_t (&left)[Digits][4], unsigned step,
                                                   const Shared& shared) {
    const unsigned place = line(first_row() + threadIdx.x % 16, threadIdx.x / 16 % 2);
#pragma unroll
    for (int i = 0; i < Digits; ++i) load_fragment(left[i], &shared.left[step % 2][i][place]);
  }

  /// Writes entry `i % 4` of fragment `i / 4`.
  static __device__ __forceinline__ void write(const Part& part, unsigned i, Word word) {
    part.write(first_row() + threadIdx.x % 32 / 4 + i / 2 % 2 * 8,
               first_column() + i / 4 * 8 + threadIdx.x % 4 + i % 2 * 4, word);
  }

  static __device__ __forceinline__ void run_by_warps(const Part& part, Shared& shared) {
    const unsigned place = line(first_column() + threadIdx.x % 8, threadIdx.x / 8 % 2);
    std::int32_t sums[Fragments][Digits][4] = {};
    for_each_step(part, shared, [&](unsigned step, auto /*half*/) {
      if (first_row() >= part.rows) return;
      std::uint32_t left[Digits][4];
      load_left(left, step, shared);
#pragma unroll
      for (int j = 0; j < Kept; ++j) {
#pragma unroll
        for (unsigned fragment = 0; fragment < Fragments; ++fragment) {
          std::uint32_t right[2];
          load_fragment(right, &shared.right[step % kStages][j][place + 16 * fragment]);
#pragma unroll
          for (int i = 0; i + j < Digits; ++i) add_unsigned_by_signed(sums[fragment][i + j], left[i], right);
        }
      }
    });
#pragma unroll
    for (unsigned i = 0; i < 4 * Fragments; ++i) write(part, i, join(sums[i / 4], i % 4));
  }

  /// With Hopper's instruction for four warps and a whole tile. One half of the warps has the even sums and
  /// the other the odd. At the end, each hands the other its part of the words that the other writes.
  static __device__ __forceinline__ void run_by_warpgroups(const Part& part, Shared& shared) {
    constexpr int kSums = (Digits + 1) / 2;
    constexpr unsigned kWritten = 4 * Fragments;
    std::int32_t sums[kSums][2 * kWritten] = {};
    for_each_step(part, shared, [&](unsigned step, auto half) {
      std::uint32_t left[Digits][4];
      load_left(left, step, shared);
      begin_warpgroup_products(sums);
#pragma unroll
      for (int i = 0; i < Digits; ++i) {
#pragma unroll
        for (int place = half.value; place < Digits; place += 2) {
          if (place >= i && place - i < Kept)
            start_warpgroup_product(sums[place / 2], left[i], shared.right[step % kStages][place - i]);
        }
      }
      finish_warpgroup_products(sums);
    });

    const unsigned half = threadIdx.x / (kThreads / 2);
    const auto joined = [&](unsigned i, bool second) {
      Word word = 0;
#pragma unroll
      for (int j = 0; j < kSums; ++j)
        word += static_cast<Word>(std::int64_t{second ? sums[j][kWritten + i] : sums[j][i]}) << (16 * j);
      return word << (8 * half);
    };
    __syncthreads();
#pragma unroll
    for (unsigned i = 0; i < kWritten; ++i)
      shared.handed_over[i][threadIdx.x ^ (kThreads / 2)] = joined(i, half == 0);
    __syncthreads();
#pragma unroll
    for (unsigned i = 0; i < kWritten; ++i)
      write(part, i, joined(i, half == 1) + shared.handed_over[i][threadIdx.x]);
  }

  static __device__ __forceinline__ void run(const Part& part, Shared& shared) {
    if constexpr (kByWarpgroups) {
      run_by_warpgroups(part, shared);
    } else {
      run_by_warps(part, shared);
    }
  }
};

/// 32 by 64 and 64 by 48. At 128 tokens, the second gives the layers of a model of width 768 about 128
/// blocks.
template <int Digits, int Kept>
using SmallTiles = TiledForm<Digits, Kept, 32, 2, 2>;
template <int Digits, int Kept>
using LargeTiles = TiledForm<Digits, Kept, 64, 3, 1>;

/// Empty when compiled for a card that lacks the instructions.
template <class Form>
__global__ void __launch_bounds__(Form::kThreads, Form::kBlocksPerProcessor)
    fused_product([[maybe_unused]] const __grid_constant__ Product product) {
#if __CUDA_ARCH__ >= 800
  extern __shared__ __align__(256) uint4 memory[];
  Form::run(Part(product, Form::kRows, Form::kColumns), *reinterpret_cast<typename Form::Shared*>(memory));
#endif
}

}  // namespace tercet::gpu
