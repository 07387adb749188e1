#pragma once

// A GPU's product over the Mersenne field, as plain C++ so that tests can run every step on the host too.
//
// An element b of the large side is eight signed base-256 digits b_j, so a · b = Σ_j (2^8j a) · b_j. As 2^61
// is 1, each 2^8j a is again an element, with eight digits of its own. Row d of the eight that stand for a
// row of the small side holds their digits d. One int8 GEMM then gives eight sums for each result.

#include <algorithm>
#include <bit>

#include "core/field_product.h"

namespace tercet::gpu::field {

inline constexpr std::size_t kDigits = 8;

/// Its bytes, read as signed, are the digits of `element`.
TERCET_INLINE Word signed_digits(Word element) {
  constexpr Word kHalves = 0x8080808080808080;
  return (element + kHalves) ^ kHalves;
}

/// Every segment of the depth is a matrix of its own in the GEMM's batch. Padding is zeros.
struct Layout {
  static constexpr std::size_t kAlignment = 16;

  /// Eight digits for each of these, with products of up to 2^14, keep a sum below 2^31.
  static constexpr std::size_t kMaxSegment = 16384 - kAlignment;

  explicit Layout(const FieldProduct& product)
      : segments(divide_up(product.depth, kMaxSegment)),
        segment(round_up(divide_up(product.depth, segments), kAlignment)),
        matrices(product.batch * segments),
        small_rows(round_up(product.small.rows, kAlignment / kDigits)),
        large_rows(round_up(product.large.rows, kAlignment)) {}

  std::size_t segments;
  std::size_t segment;
  std::size_t matrices;
  std::size_t small_rows;
  std::size_t large_rows;
};

/// Element `i` of `side`, when laid out as [batch, segments, padded_rows, segment].
TERCET_INLINE Word padded_element(const FieldProduct& product, const FieldProduct::Side& side,
                                  const Layout& layout, std::size_t padded_rows, std::size_t i) {
  const std::size_t row = i / layout.segment % padded_rows;
  const std::size_t matrix = i / layout.segment / padded_rows;
  const std::size_t k = matrix % layout.segments * layout.segment + i % layout.segment;
  return row < side.rows && k < product.depth ? product.row(side, matrix / layout.segments, row)[k] : 0;
}

/// Writes [matrices, large_rows, segment] words.
struct SplitLarge {
  FieldProduct product;
  Layout layout;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    out[i] = signed_digits(padded_element(product, product.large, layout, layout.large_rows, i));
  }
};

/// Writes [matrices, small_rows, kDigits, segment] words, kDigits for each index.
struct SplitSmall {
  FieldProduct product;
  Layout layout;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const Word element = padded_element(product, product.small, layout, layout.small_rows, i);
    Word rows[kDigits] = {};
    for (std::size_t j = 0; j < kDigits; ++j) {
      const Word digits = signed_digits(mersenne::multiply(element, Word{1} << (8 * j)));
      for (std::size_t d = 0; d < kDigits; ++d) rows[d] |= (digits >> (8 * d) & 255) << (8 * j);
    }
    for (std::size_t d = 0; d < kDigits; ++d)
      out[(i / layout.segment * kDigits + d) * layout.segment + i % layout.segment] = rows[d];
  }
};

/// sums = left · rightᵀ for each of `batch` row-major matrices. Every size but `batch` is a multiple of 16.
struct DigitGemm {
  std::size_t batch;
  std::size_t rows;
  std::size_t columns;
  std::size_t depth;
  const std::int8_t* left;
  const std::int8_t* right;
  std::int32_t* sums;
};

/// Reads sums laid out as [matrices, small_rows, kDigits, large_rows].
struct JoinDigits {
  FieldProduct product;
  Layout layout;
  const std::int32_t* sums;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::size_t large = i % product.large.rows;
    const std::size_t small = i / product.large.rows % product.small.rows;
    const std::size_t matrix = i / product.large.rows / product.small.rows;
    FieldSum total;
    for (std::size_t d = 0; d < kDigits; ++d) {
      std::int64_t sum = 0;
      for (std::size_t piece = matrix * layout.segments; piece < (matrix + 1) * layout.segments; ++piece)
        sum += sums[((piece * layout.small_rows + small) * kDigits + d) * layout.large_rows + large];
      total.add(mersenne::from_signed(static_cast<Word>(sum)), Word{1} << (8 * d));
    }
    product.at(matrix, small, large) = total.element();
  }
};

/// Each of a result's `lanes` adds up every lanes-th product. The small side's rows are neighbours, so that
/// a row of the large side is fetched from memory once.
struct LaneSums {
  FieldProduct product;
  std::size_t lanes;
  Word* out;

  TERCET_INLINE void operator()(std::size_t i) const {
    const std::size_t large = i / lanes / product.small.rows;  // Counted through the whole batch.
    const Word* a = product.row(product.small, large / product.large.rows, i / lanes % product.small.rows);
    const Word* b = product.row(product.large, 0, large);
    FieldSum sum;
    for (std::size_t k = i % lanes; k < product.depth; sum.fold()) {
      const std::size_t stop = k + FieldSum::kTerms * lanes;
      for (const std::size_t end = stop < product.depth ? stop : product.depth; k < end; k += lanes)
        sum.add(a[k], b[k]);
    }
    out[i] = sum.element();
  }
};

struct JoinLanes {
  FieldProduct product;
  std::size_t lanes;
  const Word* sums;

  TERCET_INLINE void operator()(std::size_t i) const {
    Word total = 0;
    for (std::size_t lane = 0; lane < lanes; ++lane) total = mersenne::add(total, sums[i * lanes + lane]);
    const std::size_t large = i / product.small.rows;
    product.at(large / product.large.rows, i % product.small.rows, large % product.large.rows) = total;
  }
};

/// `runner(step, count)` queues step(i) for each i below count, and `runner(gemm)` a DigitGemm.
template <class Runner>
void multiply_by_digits(Device& device, const Runner& runner, const FieldProduct& product) {
  const Layout layout(product);
  const Buffer small = device.allocate(layout.matrices * layout.small_rows * kDigits * layout.segment);
  const Buffer large = device.allocate(layout.matrices * layout.large_rows * layout.segment);
  // Cleared only because compute-sanitizer misses the stores of some cuBLAS kernels, and reports the reads.
  const Buffer words = device.zeros(layout.matrices * layout.small_rows * kDigits * layout.large_rows / 2);
  auto* sums = reinterpret_cast<std::int32_t*>(words.data());
  runner(SplitSmall{product, layout, small.data()}, small.size() / kDigits);
  runner(SplitLarge{product, layout, large.data()}, large.size());
  runner(DigitGemm{.batch = layout.matrices,
                   .rows = layout.small_rows * kDigits,
                   .columns = layout.large_rows,
                   .depth = layout.segment * kDigits,
                   .left = reinterpret_cast<const std::int8_t*>(small.data()),
                   .right = reinterpret_cast<const std::int8_t*>(large.data()),
                   .sums = sums});
  runner(JoinDigits{product, layout, sums}, product.results());
}

/// Without tensor cores, in one pass over the operands.
template <class Runner>
void multiply_by_lanes(Device& device, const Runner& runner, const FieldProduct& product) {
  constexpr std::size_t kLaneTerms = 24;
  constexpr std::size_t kMostLanes = 256;
  const std::size_t lanes = std::min(kMostLanes, std::bit_ceil(divide_up(product.depth, kLaneTerms)));
  const Buffer sums = device.allocate(product.results() * lanes);
  runner(LaneSums{product, lanes, sums.data()}, sums.size());
  runner(JoinLanes{product, lanes, sums.data()}, product.results());
}

}  // namespace tercet::gpu::field
