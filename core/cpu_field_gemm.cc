#include "core/cpu_field_gemm.h"

#include <algorithm>
#include <array>

namespace tercet {
namespace {

// The scalar multiplier gives a whole 128-bit product each cycle. AVX2 needs six multiplies for four, and
// both operands split beforehand.
constexpr std::size_t kTileRows = 3;       // Their sums fill the registers.
constexpr std::size_t kDepthBlock = 1024;  // A tile's rows then stay in the first-level cache,
constexpr std::size_t kSmallBlock = 32;    // and this many rows of the small side in the second.
constexpr std::size_t kLargeBlock = 8 * kTileRows;

/// The products of `row` with `Rows` rows that lie `stride` apart.
template <std::size_t Rows>
TERCET_INLINE std::array<Word, Rows> tile(const Word* row, const Word* rows, std::size_t stride,
                                          std::size_t depth) {
  std::array<FieldSum, Rows> sums;
  for (const Word* const end = row + depth; row != end;) {
    const Word* const stop = row + std::min<std::size_t>(FieldSum::kTerms, end - row);
#pragma GCC unroll 4
    for (; row != stop; ++row, ++rows) {
#pragma GCC unroll 3
      for (std::size_t i = 0; i < Rows; ++i) sums[i].add(*row, rows[i * stride]);
    }
#pragma GCC unroll 3
    for (FieldSum& sum : sums) sum.fold();
  }
  std::array<Word, Rows> elements;
#pragma GCC unroll 3
  for (std::size_t i = 0; i < Rows; ++i) elements[i] = sums[i].element();
  return elements;
}

template <std::size_t Rows>
__attribute__((noinline)) std::array<Word, Rows> baseline_tile(const Word* row, const Word* rows,
                                                               std::size_t stride, std::size_t depth) {
  return tile<Rows>(row, rows, stride, depth);
}

template <std::size_t Rows>
TERCET_AVX2 std::array<Word, Rows> bmi2_tile(const Word* row, const Word* rows, std::size_t stride,
                                             std::size_t depth) {
  return tile<Rows>(row, rows, stride, depth);
}

/// Up to kSmallBlock rows of the small side by up to kLargeBlock of the large.
struct Block {
  const FieldProduct& product;
  InstructionSet set;
  std::size_t matrix;
  std::size_t first_small;
  std::size_t first_large;

  void run() const {
    const std::size_t end = std::min(first_large + kLargeBlock, product.large.rows);
    for (std::size_t k = 0; k < product.depth; k += kDepthBlock) {
      std::size_t large = first_large;
      for (; large + kTileRows <= end; large += kTileRows) add_tiles<kTileRows>(large, k);
      for (; large < end; ++large) add_tiles<1>(large, k);
    }
  }

  template <std::size_t Rows>
  void add_tiles(std::size_t large, std::size_t k) const {
    const auto multiply = set == InstructionSet::baseline ? baseline_tile<Rows> : bmi2_tile<Rows>;
    const Word* rows = product.row(product.large, matrix, large) + k;
    const std::size_t end = std::min(first_small + kSmallBlock, product.small.rows);
    for (std::size_t small = first_small; small < end; ++small) {
      const std::array<Word, Rows> sums = multiply(product.row(product.small, matrix, small) + k, rows,
                                                   product.depth, std::min(kDepthBlock, product.depth - k));
      for (std::size_t i = 0; i < Rows; ++i) {
        Word& out = product.at(matrix, small, large + i);
        out = k == 0 ? sums[i] : mersenne::add(out, sums[i]);
      }
    }
  }
};

}  // namespace

void multiply_field_on_cpu(ThreadPool& pool, const FieldProduct& product, InstructionSet set) {
  const std::size_t smalls = divide_up(product.small.rows, kSmallBlock);
  const std::size_t larges = divide_up(product.large.rows, kLargeBlock);
  const std::size_t task_work =
      std::min(product.small.rows, kSmallBlock) * std::min(product.large.rows, kLargeBlock) * product.depth;
  const auto run_tasks = [&](std::size_t begin, std::size_t end) {
    for (std::size_t task = begin; task < end; ++task) {
      Block{product, set, task / smalls / larges, task % smalls * kSmallBlock,
            task / smalls % larges * kLargeBlock}
          .run();
    }
  };
  pool.for_each(product.batch * smalls * larges, divide_up(1 << 18, task_work), run_tasks);
}

}  // namespace tercet
