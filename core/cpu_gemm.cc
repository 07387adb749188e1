#include "core/cpu_gemm.h"

#include <algorithm>
#include <array>
#include <memory>
#include <type_traits>

#include "core/cpu_multipliers.h"
#include "core/cpu_panels.h"
#include "core/heads.h"
#include "core/portable.h"

namespace tercet {
namespace {

constexpr std::size_t kWidestTile = 4;      // In panels.
constexpr std::size_t kTallestTile = 8;     // In rows.
constexpr std::size_t kDepthBlock = 256;    // A tile's part of its panels then stays in cache.
constexpr std::size_t kPairedDepth = 128;   // Unpacked, they stay in the first-level cache,
constexpr std::size_t kRowBlock = 128;      // and a block's rows
constexpr std::size_t kColumnBlock = 256;   // and sums in the second.
constexpr std::size_t kFewRows = 4;         // Up to this many, memory sets the pace.
constexpr std::size_t kShortestBlock = 32;  // In rows, once it is cut to keep more threads busy.

/// A thread's working memory, which is too large for a fiber's stack. A tile may reach past a block's last
/// row.
template <class Element>
struct alignas(kLineBytes) Scratch {
  static constexpr std::size_t kRows = kRowBlock + kTallestTile;
  static constexpr std::size_t kStride = kColumnBlock + kPanel<Element>;  // Spreads rows over a cache's sets.

  Element sums[kRows][kStride];
  Element left[kRows][kPairedDepth];
  Element right[kPairedDepth * kWidestTile * kPanel<Element>];
  Element column_excess[kColumnBlock];
  Element row_excess[kRowBlock];

  static Scratch& of_this_thread() {
    thread_local const auto scratch = std::make_unique<Scratch>();
    return *scratch;
  }
};

/// `Rows` by `Vectors` sums, in registers.
template <class M, std::size_t Rows, std::size_t Vectors>
struct Tile {
  using Vector = typename M::Vector;
  using InMemory = typename M::InMemory;

  /// Adds the products of entries `first` to `end` of `left` and `right` to `totals`. Floats take turns among
  /// `Chains` tiles, so that a small tile does not wait for its own last sum.
  template <std::size_t Chains = 1, class Value, class Element>
  static void multiply(const std::array<const Value*, Rows>& left, const Panels<Element> right,
                       std::size_t first, std::size_t end, Element* totals) {
    if constexpr (std::is_integral_v<Element>) {
      Tile tile;
      for (std::size_t k = first; k < end; ++k) {
        Vector entries[Vectors];
        right.template read<M, Vectors>(k, entries);
        tile.add_products<Element>(left, k, entries);
      }
      tile.add_to(totals);
    } else if (right.kept < right.kBits) {
      multiply_floats<Chains, 2>(left, right, first, end, totals);
    } else {
      multiply_floats<Chains, 1>(left, right, first, end, totals);
    }
  }

  /// `first` is a multiple of `Chains` and of `Shared`.
  template <std::size_t Chains, std::size_t Shared>
  static void multiply_floats(const std::array<const float*, Rows>& left, const Panels<float> right,
                              std::size_t first, std::size_t end, float* totals) {
    constexpr std::size_t kStep = std::max(Chains, Shared);
    Tile tiles[Chains];
    const auto add = [&](Tile& tile, std::size_t k) {
      Vector entries[Vectors];
      right.read_floats<M, Vectors, Shared>(k, entries);
      tile.add_products<float>(left, k, entries);
    };
    for (std::size_t step = first / kStep; step < end / kStep; ++step) {
#pragma GCC unroll 8
      for (std::size_t i = 0; i < kStep; ++i) add(tiles[i % Chains], step * kStep + i);
    }
    for (std::size_t k = end / kStep * kStep; k < end; ++k) add(tiles[0], k);
#pragma GCC unroll 8
    for (std::size_t i = 0; i < Chains; ++i) tiles[i].add_to(totals);
  }

  template <class Element, class Value>
  void add_products(const std::array<const Value*, Rows>& left, std::size_t k, const Vector* entries) {
#pragma GCC unroll 8
    for (std::size_t row = 0; row < Rows; ++row) {
      const auto factor = static_cast<Element>(left[row][k]);
#pragma GCC unroll 8
      for (std::size_t v = 0; v < Vectors; ++v) sums[row][v].add_product(factor, entries[v]);
    }
  }

  /// Winograd's inner product, which has one multiplication for two terms:
  ///     (a + b')(a' + b) = ab + a'b' + aa' + bb'.
  /// The excess aa' depends only on the row and bb' only on the column. Entry k is paired with k + `pairs`.
  template <class Element>
  void multiply_pairs(const Element (*left)[kPairedDepth], const InMemory* right, std::size_t pairs) {
    for (std::size_t k = 0; k < pairs; ++k) {
      const InMemory* first = right + k * Vectors;
      const InMemory* second = first + pairs * Vectors;
#pragma GCC unroll 8
      for (std::size_t row = 0; row < Rows; ++row) {
#pragma GCC unroll 8
        for (std::size_t v = 0; v < Vectors; ++v) {
          const Vector a = left[row][k] + second[v];
          const Vector b = left[row][k + pairs] + first[v];
          sums[row][v].add_product(a, b);
        }
      }
    }
  }

  template <class Element>
  void add_to(Element* totals) const {
#pragma GCC unroll 8
    for (std::size_t row = 0; row < Rows; ++row) {
#pragma GCC unroll 8
      for (std::size_t v = 0; v < Vectors; ++v)
        sums[row][v].add_to(totals + row * Scratch<Element>::kStride + v * M::kLanes);
    }
  }

  M sums[Rows][Vectors];
};

/// The product of up to kRowBlock rows with up to kColumnBlock columns.
template <class Value, class Element>
struct Block {
  const Value* left;
  std::size_t left_stride;
  std::size_t rows;
  Panels<Element> right;
  std::size_t columns;
  std::size_t depth;
  Value* result;
  std::size_t result_stride;
  const Word* addend;  // For these columns, or null.
  Word factor;
  int bits;
  Scratch<Element>& scratch = Scratch<Element>::of_this_thread();

  template <class M>
  void operator()(const M& /*multiplier*/) const {
    const std::size_t padded = round_up(columns, kPanel<Element>);
    for (std::size_t row = 0; row < rows; ++row) std::fill_n(scratch.sums[row], padded, Element{});
    std::fill_n(scratch.column_excess, padded, Element{});
    std::fill_n(scratch.row_excess, rows, Element{});
    add_products<M>();
    for (std::size_t row = 0; row < rows; ++row) finish(row);
  }

  template <class M>
  void add_products() const {
    constexpr std::size_t kTall =
        std::min(kTallestTile, M::kRows * M::kVectors * M::kLanes / kPanel<Element>);
    if constexpr (std::is_integral_v<Element>) {
      if (rows == 1) return add_direct<M, 1>();
    } else {
      if (rows == 1) return add_streamed<M, 1>();
      if (rows <= std::min(kFewRows, M::kRows)) return add_streamed<M, std::min(kFewRows, M::kRows)>();
    }
    if (rows > M::kRows && columns <= kPanel<Element>) return add_direct<M, kTall>();
    if constexpr (std::is_integral_v<Element>) {  // Pairing would cost floats their precision.
      if (rows > M::kRows) return add_paired<M>();
    }
    add_direct<M, M::kRows>();
  }

  /// Covers the columns with the widest tiles of `Rows` that fit the registers, and then a panel at a time.
  template <class M, std::size_t Rows, class Add>
  void across_columns(const Add& add) const {
    constexpr std::size_t kWide =
        std::min(M::kRows * M::kVectors / Rows * M::kLanes, kWidestTile * kPanel<Element>);
    std::size_t column = 0;
    for (; column + kWide <= round_up(columns, kPanel<Element>); column += kWide)
      add(Tile<M, Rows, kWide / M::kLanes>{}, column);
    if constexpr (kWide > kPanel<Element>) {
      for (; column < columns; column += kPanel<Element>)
        add(Tile<M, Rows, kPanel<Element> / M::kLanes>{}, column);
    }
  }

  /// Straight from the operands.
  template <class M, std::size_t Rows>
  void add_direct() const {
    for (std::size_t k = 0; k < depth; k += kDepthBlock) {
      across_columns<M, Rows>([&]<class Sums>(const Sums& /*tile*/, std::size_t column) {
        for (std::size_t row = 0; row < rows; row += Rows) {
          Sums::multiply(row_starts<Rows>(row), right.from(column), k, std::min(k + kDepthBlock, depth),
                         &scratch.sums[row][column]);
        }
      });
    }
  }

  /// A panel at a time, from end to end, since a core reads memory quickest as one stream.
  template <class M, std::size_t Rows>
  void add_streamed() const {
    constexpr std::size_t kVectors = kPanel<Element> / M::kLanes;
    constexpr std::size_t kChains = std::clamp<std::size_t>(8 / (Rows * kVectors), 1, 4);
    for (std::size_t column = 0; column < columns; column += kPanel<Element>) {
      Tile<M, Rows, kVectors>::template multiply<kChains>(row_starts<Rows>(0), right.from(column), 0, depth,
                                                          &scratch.sums[0][column]);
    }
  }

  template <std::size_t Rows>
  [[nodiscard]] std::array<const Value*, Rows> row_starts(std::size_t first) const {
    std::array<const Value*, Rows> starts;
    for (std::size_t i = 0; i < Rows; ++i) starts[i] = left + std::min(first + i, rows - 1) * left_stride;
    return starts;
  }

  template <class M>
  void add_paired() const {
    for (std::size_t k = 0; k < depth; k += kPairedDepth) {
      const std::size_t count = std::min(kPairedDepth, depth - k);
      copy_left(k, count);
      across_columns<M, M::kRows>(
          [&]<std::size_t Vectors>(const Tile<M, M::kRows, Vectors>& /*tile*/, std::size_t column) {
            add_pairs<M, Vectors>(column, k, count);
          });
    }
  }

  /// An odd entry is paired with a zero, which makes its partner in `right` count for nothing.
  void copy_left(std::size_t k, std::size_t count) const {
    const std::size_t pairs = divide_up(count, 2);
    for (std::size_t row = 0; row < rows; ++row) {
      Element* copy = scratch.left[row];
      copy[2 * pairs - 1] = 0;
      const Value* from = left + row * left_stride + k;
      for (std::size_t i = 0; i < count; ++i) copy[i] = static_cast<Element>(from[i]);
      Element excess = 0;
      for (std::size_t i = 0; i < pairs; ++i) excess += copy[i] * copy[i + pairs];
      scratch.row_excess[row] += excess;
    }
  }

  /// Unpacks `count` entries of a tile's columns once, for all rows.
  template <class M, std::size_t Vectors>
  void add_pairs(std::size_t column, std::size_t first, std::size_t count) const {
    constexpr std::size_t kWidth = Vectors * M::kLanes;
    const std::size_t pairs = divide_up(count, 2);
    const Panels<Element> panels = right.from(column);
    auto* entries = reinterpret_cast<typename M::InMemory*>(scratch.right);
    for (std::size_t k = 0; k < count; ++k)
      panels.template read<M, Vectors>(first + k, entries + k * Vectors);
    static constexpr Element kZeros[1][kPairedDepth] = {};
    Tile<M, 1, Vectors> excess;
    excess.multiply_pairs(kZeros, entries, pairs);
    excess.add_to(scratch.column_excess + column);

    // What the next call unpacks comes from memory meanwhile, a little for each tile.
    const bool wraps = column + kWidth >= columns;
    const Panels<Element> next = right.from(wraps ? 0 : column + kWidth);
    std::size_t bit = (wraps ? first + count : first) * right.kept;
    const std::size_t bits_a_tile = divide_up(count * right.kept, divide_up(rows, M::kRows));
    for (std::size_t row = 0, end = bit; row < rows; row += M::kRows) {
      for (end += bits_a_tile; bit < end; bit += right.kBits) {
        for (std::size_t i = 0; i < kWidth; i += kPanel<Element>)
          __builtin_prefetch(next.start + next.place(i, bit), 0, 2);
      }
      Tile<M, M::kRows, Vectors> tile;
      tile.multiply_pairs(scratch.left + row, entries, pairs);
      tile.add_to(&scratch.sums[row][column]);
    }
  }

  void finish(std::size_t row) const {
    Value* out = result + row * result_stride;
    const Element* sums = scratch.sums[row];
    if constexpr (std::is_integral_v<Element>) {
      const Block block = *this;  // A copy, which no store can alias.
      const Element excess = scratch.row_excess[row];
      for (std::size_t column = 0; column < block.columns; ++column) {
        const Element sum = sums[column] - excess - scratch.column_excess[column];
        out[column] =
            low_bits(sum + (block.addend != nullptr ? block.addend[column] * block.factor : 0), block.bits);
      }
    } else {
      std::copy_n(sums, columns, out);
    }
  }
};

struct BlockShape {
  std::size_t rows;
  std::size_t columns;
};

/// Large blocks copy and unpack least, but each thread should have some.
BlockShape block_shape(std::size_t rows, MatrixShape right, std::size_t tile_columns, std::size_t threads) {
  if (rows <= kFewRows) return {rows, tile_columns};  // Then each panel is read from end to end.
  BlockShape block = {kRowBlock, kColumnBlock};
  while (right.batch * divide_up(rows, block.rows) * divide_up(right.rows, block.columns) < 2 * threads) {
    if (block.columns > tile_columns && block.columns >= std::min(rows, block.rows)) {
      block.columns /= 2;
    } else if (block.rows > kShortestBlock) {
      block.rows /= 2;
    } else {
      break;
    }
  }
  return block;
}

}  // namespace

template <class Value, class Element>
void CpuGemm<Value, Element>::multiply(ThreadPool& pool, const Value* left, std::size_t rows,
                                       const Element* right, MatrixShape shape, Value* result,
                                       InstructionSet set, const ProductForm& form, int bits, int kept_bits) {
  const Heads lefts = {form.heads, rows, shape.depth};
  const Heads results = {form.heads, rows, shape.rows};
  Panels<Element> panels(right, shape.depth, kept_bits);
  if (kept_bits < bits) panels.sign = static_cast<Element>(Word{1} << (kept_bits - 1));
  const BlockShape most = block_shape(rows, shape, kWidestTile * kPanel<Element>, pool.size());
  const std::size_t row_blocks = divide_up(rows, most.rows);
  const std::size_t column_blocks = divide_up(shape.rows, most.columns);
  const auto run_tasks = [&](std::size_t begin, std::size_t end) {
    for (std::size_t task = begin; task < end; ++task) {
      const std::size_t row = task % row_blocks * most.rows;
      const std::size_t column = task / row_blocks % column_blocks * most.columns;
      const std::size_t matrix = task / row_blocks / column_blocks;
      const Block<Value, Element> block = {
          .left = left + lefts.at(matrix, row, 0),
          .left_stride = lefts.row_stride(),
          .rows = std::min(most.rows, rows - row),
          .right = panels.from(matrix * round_up(shape.rows, kPanel<Element>) + column),
          .columns = std::min(most.columns, shape.rows - column),
          .depth = shape.depth,
          .result = result + results.at(matrix, row, column),
          .result_stride = results.row_stride(),
          .addend = form.addend.size() == 0 ? nullptr
                                            : form.addend.data() + matrix / form.heads * shape.rows + column,
          .factor = form.factor,
          .bits = bits};
      with_multiplier<Element>(set, bits, block);
    }
  };
  // Reading an entry from memory takes about as long as 16 products with it.
  const std::size_t task_work =
      (std::min(rows, most.rows) + 16) * std::min(shape.rows, most.columns) * shape.depth;
  pool.for_each(shape.batch * row_blocks * column_blocks, divide_up(1 << 19, task_work), run_tasks);
}

template struct CpuGemm<Word, Word>;
template struct CpuGemm<Word, std::uint32_t>;
template struct CpuGemm<float, float>;

}  // namespace tercet
