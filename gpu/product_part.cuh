#pragma once

// What a block of the fused ring GEMM reads and writes.

#include "core/heads.h"
#include "gpu/digit_planes.cuh"

namespace tercet::gpu {

/// A launch's arguments. There is a block for each [matrix, segment, split, column tile, row tile].
struct Product {
  static constexpr unsigned kSpanUnit = 64;  ///< Whole steps of either form.

  const Word* left;
  const std::int8_t* right;
  Word* out;           ///< Zeros, if several blocks add to each word.
  const Word* addend;  ///< Or null.
  Word factor;
  Planes planes;
  Heads lefts;
  Heads results;
  unsigned rows;
  int bits;
  unsigned row_tiles;
  unsigned column_tiles;
  unsigned splits;  ///< Of each segment.
  unsigned span;    ///< The depth of a split: a multiple of kSpanUnit.

  [[nodiscard]] TERCET_INLINE bool shares_words() const { return splits > 1 || planes.segments > 1; }
};

/// Four neighbouring words of the left matrix.
struct Quad {
  Word words[4];

  /// Digit `place` of each word.
  [[nodiscard]] __device__ __forceinline__ std::uint32_t digits(int place) const {
    const auto half = [&](int i) { return static_cast<std::uint32_t>(words[i] >> (place / 4 * 32)); };
    const unsigned pairs = place % 4 < 2 ? 0x5140 : 0x7362;  // Shared by two places.
    return __byte_perm(__byte_perm(half(0), half(1), pairs), __byte_perm(half(2), half(3), pairs),
                       place % 2 == 0 ? 0x5410 : 0x7632);
  }
};

/// One block's part of a product. Rows and columns count from its tile's corner, and depths from the start of
/// its segment. Beyond an edge it reads some other row or column, whose results write() drops.
class Part {
 public:
  __device__ __forceinline__ Part(const Product& product, unsigned tile_rows, unsigned tile_columns)
      : product_(product) {
    const Planes& planes = product.planes;
    unsigned index = blockIdx.x;
    const auto take = [&](unsigned count) {
      const unsigned taken = index % count;
      index /= count;
      return taken;
    };
    const unsigned row = take(product.row_tiles) * tile_rows;
    const unsigned column = take(product.column_tiles) * tile_columns;
    begin = take(product.splits) * product.span;
    end = min(begin + product.span, static_cast<unsigned>(planes.segment));
    const unsigned segment = take(planes.segments);
    rows = product.rows - row;
    columns_ = planes.shape.rows - column;
    depth_ = planes.shape.depth - segment * planes.segment;
    left_ = product.left + product.lefts.at(index, row, segment * planes.segment);
    right_ = product.right + index * planes.matrix_bytes() + column * planes.row_bytes() +
             ((segment + 1) * planes.digits - 1) * planes.segment;
    out_ = product.out + product.results.at(index, row, column);
    // Of the blocks that share a word, the first brings the addend.
    adds_ = product.addend != nullptr && begin == 0 && segment == 0;
    first_addend_ = index / static_cast<unsigned>(product.results.count) * planes.shape.rows + column;
    aligned_ = planes.shape.depth % 2 == 0 && reinterpret_cast<std::uintptr_t>(left_) % 16 == 0;
  }

  [[nodiscard]] __device__ __forceinline__ Quad left(unsigned row, unsigned depth) const {
    const Word* from = left_ + min(row, rows - 1) * product_.lefts.row_stride() + depth;
    if (aligned_ && depth + 4 <= depth_) {
      const ulonglong2 low = __ldg(reinterpret_cast<const ulonglong2*>(from));
      const ulonglong2 high = __ldg(reinterpret_cast<const ulonglong2*>(from + 2));
      return {{low.x, low.y, high.x, high.y}};
    }
    Quad quad;
#pragma unroll
    for (unsigned i = 0; i < 4; ++i) quad.words[i] = depth + i < depth_ ? __ldg(from + i) : 0;
    return quad;
  }

  [[nodiscard]] __device__ __forceinline__ const std::int8_t* right(unsigned column, unsigned digit) const {
    return right_ + min(column, columns_ - 1) * product_.planes.row_bytes() - digit * product_.planes.segment;
  }

  __device__ __forceinline__ void write(unsigned row, unsigned column, Word word) const {
    if (row >= rows || column >= columns_) return;
    if (adds_) word += __ldg(product_.addend + first_addend_ + column) * product_.factor;
    auto* to = reinterpret_cast<unsigned long long*>(out_ + row * product_.results.row_stride() + column);
    if (product_.shares_words()) {
      atomicAdd(to, word);
      if (product_.bits < 64) atomicAnd(to, ones(product_.bits));  // In any order, one of these comes last.
    } else {
      *to = low_bits(word, product_.bits);
    }
  }

  unsigned begin;
  unsigned end;
  unsigned rows;  ///< From the corner to the matrix's edge, as are the next two.

 private:
  unsigned columns_;
  unsigned depth_;
  unsigned first_addend_;
  const Product& product_;
  const Word* left_;
  const std::int8_t* right_;
  Word* out_;
  bool aligned_;
  bool adds_;
};

}  // namespace tercet::gpu
