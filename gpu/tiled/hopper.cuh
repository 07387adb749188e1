#pragma once

// Hopper's own instructions: barriers in shared memory, the copy engine, and products by four warps at once.

#include <cuda.h>

#include "gpu/tiled/query_rows.cuh"

namespace tercet::floats {

/// A round ends once its arrivals have come, and so have all the bytes that they announced.
class Barrier {
 public:
  __device__ void prepare(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(address()), "r"(arrivals) : "memory");
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(address()) : "memory");
  }

  __device__ void arrive_and_expect(int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(address()), "r"(bytes)
                 : "memory");
  }

  /// For the end of `round`, which must be the current one or the one before.
  __device__ void wait(int round) {
    for (int ended = 0; ended == 0;) {
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p; }"
          : "=r"(ended)
          : "r"(address()), "r"(round & 1)
          : "memory");
    }
  }

  __device__ unsigned address() const { return gpu::shared_address(&state_); }

 private:
  std::uint64_t state_;
};

/// Has the copy engine fill `tile` from a map of [batch, tokens, heads, width], with zeros beyond its edges.
template <int Rows, int Width>
__device__ void start_filling(Tile<Rows, Width>& tile, const CUtensorMap& map, int record, int token,
                              int head, Barrier& filled) {
  filled.arrive_and_expect(sizeof tile);
#pragma unroll
  for (int panel = 0; panel < Width / kPanelWidth; ++panel) {
    asm volatile(
        "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1, "
        "{%2,%3,%4,%5}], "
        "[%6];" ::"r"(gpu::shared_address(tile.panels[panel])),
        "l"(&map), "r"(panel * kPanelWidth), "r"(head), "r"(token), "r"(record), "r"(filled.address())
        : "memory");
  }
}

/// Keeps the compiler from moving any use of these registers across this point.
template <int Count>
__device__ __forceinline__ void pin(Panel (&panels)[Count]) {
#pragma unroll
  for (int i = 0; i < Count * 32; ++i) asm volatile("" : "+f"(panels[i / 32][i % 32])::"memory");
}

template <int Count>
__device__ __forceinline__ void pin(Fragment (&fragments)[Count]) {
#pragma unroll
  for (int i = 0; i < Count * 4; ++i) asm volatile("" : "+r"(fragments[i / 4][i % 4])::"memory");
}

#define TERCET_EIGHT(i)                                                                       \
  "+f"(d[i]), "+f"(d[i + 1]), "+f"(d[i + 2]), "+f"(d[i + 3]), "+f"(d[i + 4]), "+f"(d[i + 5]), \
      "+f"(d[i + 6]), "+f"(d[i + 7])

#define TERCET_WGMMA(type)                                                                               \
  asm volatile(                                                                                          \
      "{ .reg .pred p; setp.ne.b32 p, %37, 0; wgmma.mma_async.sync.aligned.m64n64k16.f32." type "." type \
      " {%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15,%16,%17,%18,%19,%20,%21,%22,%23,"         \
      "%24,%25,%26,%27,%28,%29,%30,%31}, {%32,%33,%34,%35}, %36, p, 1, 1, %38; }"                        \
      : TERCET_EIGHT(0), TERCET_EIGHT(8), TERCET_EIGHT(16), TERCET_EIGHT(24)                             \
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "l"(descriptor), "r"(int{adds}), "n"(int{Transposed}))

/// Starts d = a · bᵀ for 64 rows by 16 columns of a panel, from line `b` on. With `Transposed`, it is a · b
/// for 16 rows by 64 columns. With `adds`, the product is added to d.
template <Halves Type, bool Transposed>
__device__ __forceinline__ void start_product(Panel& d, const Fragment& a, unsigned b, bool adds) {
  // In lines: the address, and twice the 64 of eight rows. The top bits choose the 128-byte swizzle.
  const std::uint64_t descriptor = (1ULL << 62 | 64ULL << 32) | (b + (64U << 16));
  if constexpr (Type == Halves::fp16) {
    TERCET_WGMMA("f16");
  } else {
    TERCET_WGMMA("bf16");
  }
}

/// Runs the products that `start` starts, which read `left` and write `sums`, and waits for them.
template <int Panels, int Fragments, class Start>
__device__ __forceinline__ void multiply(Panel (&sums)[Panels], Fragment (&left)[Fragments],
                                         const Start& start) {
  pin(sums);
  pin(left);
  asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
#pragma unroll
  for (int i = 0; i < Fragments * Panels; ++i) start(i / Panels, i % Panels);
  asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;" ::: "memory");
  pin(sums);
}

}  // namespace tercet::floats
