#include "core/cpu_gemm.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <algorithm>
#include <array>
#include <cstring>
#include <type_traits>

#include "core/heads.h"
#include "core/portable.h"

namespace tercet {
namespace {

constexpr std::size_t kLineBytes = 64;
constexpr std::size_t kTileRows = 6;
constexpr std::size_t kFewRows = 2;       // Up to this many, as in decoding, are quicker one by one.
constexpr std::size_t kDepthBlock = 256;  // A panel's block then stays in the first-level cache,
constexpr std::size_t kRowBlock = 96;     // and the left matrix's block in the second.
constexpr std::size_t kPanelsPerTask = 16;

template <class Element>
constexpr std::size_t kPanel = kLineBytes / sizeof(Element);

template <class Value>
using TileRows = std::array<const Value*, kTileRows>;

/// Writes the products of a panel with kTileRows rows, or with the first alone.
template <class Value, class Element>
using TileFunction = void (*)(const TileRows<Value>& rows, const Element* panel, std::size_t depth,
                              Element* tile);

template <class Value, class Element, std::size_t Rows, std::size_t VectorBytes>
TERCET_INLINE void vector_tile(const TileRows<Value>& rows, const Element* panel, std::size_t depth,
                               Element* tile) {
  typedef Element Vector __attribute__((vector_size(VectorBytes), aligned(4), may_alias));
  constexpr std::size_t kVectors = kLineBytes / VectorBytes;
  Vector sums[Rows][kVectors] = {};
  for (std::size_t k = 0; k < depth; ++k) {
    const auto* line = reinterpret_cast<const Vector*>(panel + k * kPanel<Element>);
#pragma GCC unroll 6
    for (std::size_t row = 0; row < Rows; ++row) {
      const auto factor = static_cast<Element>(rows[row][k]);
#pragma GCC unroll 4
      for (std::size_t v = 0; v < kVectors; ++v) sums[row][v] += line[v] * factor;
    }
  }
#pragma GCC unroll 24
  for (std::size_t i = 0; i < Rows * kVectors; ++i) {
    reinterpret_cast<Vector*>(tile)[i] = sums[i / kVectors][i % kVectors];
  }
}

template <class Value, class Element, std::size_t Rows>
void baseline_tile(const TileRows<Value>& rows, const Element* panel, std::size_t depth, Element* tile) {
  vector_tile<Value, Element, Rows, 16>(rows, panel, depth, tile);
}

template <class Value, class Element, std::size_t Rows>
TERCET_AVX2 void avx2_tile(const TileRows<Value>& rows, const Element* panel, std::size_t depth,
                           Element* tile) {
  vector_tile<Value, Element, Rows, 32>(rows, panel, depth, tile);
}

template <class Value, class Element, std::size_t Rows>
TERCET_AVX512 void avx512_tile(const TileRows<Value>& rows, const Element* panel, std::size_t depth,
                               Element* tile) {
  vector_tile<Value, Element, Rows, 64>(rows, panel, depth, tile);
}

#ifdef __x86_64__
// AVX2 has no 64-bit product. One multiply gives low × low, and a second both cross terms, which are
// summed in 32-bit lanes and shifted up once at the end. The sums of three rows fill the registers.
template <>
TERCET_AVX2 void avx2_tile<Word, Word, kTileRows>(const TileRows<Word>& rows, const Word* panel,
                                                  std::size_t depth, Word* tile) {
  for (std::size_t first = 0; first < kTileRows; first += 3) {
    __m256i low[6] = {};
    __m256i cross[6] = {};
    for (std::size_t k = 0; k < depth; ++k) {
      const auto* line = reinterpret_cast<const __m256i*>(panel + 8 * k);
      const __m256i left = _mm256_loadu_si256(line);
      const __m256i right = _mm256_loadu_si256(line + 1);
#pragma GCC unroll 3
      for (std::size_t row = 0; row < 3; ++row) {
        __m256i factor = _mm256_set1_epi64x(static_cast<std::int64_t>(rows[first + row][k]));
        low[2 * row] = _mm256_add_epi64(low[2 * row], _mm256_mul_epu32(factor, left));
        low[2 * row + 1] = _mm256_add_epi64(low[2 * row + 1], _mm256_mul_epu32(factor, right));
        factor = _mm256_shuffle_epi32(factor, 0xB1);
        cross[2 * row] = _mm256_add_epi32(cross[2 * row], _mm256_mullo_epi32(factor, left));
        cross[2 * row + 1] = _mm256_add_epi32(cross[2 * row + 1], _mm256_mullo_epi32(factor, right));
        // Stops the compiler from interleaving the rows, which would spill sums to memory.
        asm("" : "+x"(low[2 * row]), "+x"(low[2 * row + 1]), "+x"(cross[2 * row]), "+x"(cross[2 * row + 1]));
      }
    }
#pragma GCC unroll 6
    for (std::size_t i = 0; i < 6; ++i) {
      const __m256i both = _mm256_add_epi64(cross[i], _mm256_srli_epi64(cross[i], 32));
      _mm256_storeu_si256(reinterpret_cast<__m256i*>(tile + 8 * first) + i,
                          _mm256_add_epi64(low[i], _mm256_slli_epi64(both, 32)));
    }
  }
}
#endif

template <class Value, class Element, std::size_t Rows>
TileFunction<Value, Element> choose_tile(InstructionSet set) {
  if (set == InstructionSet::avx512) return avx512_tile<Value, Element, Rows>;
  return set == InstructionSet::avx2 ? avx2_tile<Value, Element, Rows> : baseline_tile<Value, Element, Rows>;
}

/// The product of up to kRowBlock rows with up to kPanelsPerTask panels.
template <class Value, class Element>
struct Block {
  const Value* left;
  std::size_t left_stride;
  std::size_t rows;
  const Element* panels;
  std::size_t columns;
  std::size_t depth;
  Value* result;
  std::size_t result_stride;
  const Word* addend;  // For these columns, or null.
  Word factor;
  int bits;

  void run(InstructionSet set) const {
    const auto whole_tile = choose_tile<Value, Element, kTileRows>(set);
    const auto one_row = choose_tile<Value, Element, 1>(set);
    for (std::size_t row = 0; row < rows; ++row) std::fill_n(result + row * result_stride, columns, Value{});
    for (std::size_t k = 0; k < depth; k += kDepthBlock) {
      for (std::size_t column = 0; column < columns; column += kPanel<Element>) {
        std::size_t row = 0;
        for (; row + kFewRows < rows; row += kTileRows) add_tile(whole_tile, kTileRows, row, column, k);
        for (; row < rows; ++row) add_tile(one_row, 1, row, column, k);
      }
    }
    if constexpr (std::is_same_v<Value, Word>) {
      for (std::size_t row = 0; row < rows; ++row) finish(result + row * result_stride);
    }
  }

  void finish(Word* row) const {
    for (std::size_t column = 0; column < columns; ++column)
      row[column] = low_bits(row[column] + (addend != nullptr ? addend[column] * factor : 0), bits);
  }

  void add_tile(TileFunction<Value, Element> multiply_tile, std::size_t height, std::size_t row,
                std::size_t column, std::size_t k) const {
    TileRows<Value> starts;
    for (std::size_t i = 0; i < kTileRows; ++i)
      starts[i] = left + std::min(row + i, rows - 1) * left_stride + k;
    alignas(kLineBytes) std::array<Element, kTileRows * kPanel<Element>> tile;
    multiply_tile(starts, panels + column * depth + k * kPanel<Element>, std::min(kDepthBlock, depth - k),
                  tile.data());
    const std::size_t width = std::min(kPanel<Element>, columns - column);
    for (std::size_t i = 0; i < std::min(height, rows - row); ++i) {
      Value* out = result + (row + i) * result_stride + column;
      for (std::size_t j = 0; j < width; ++j) out[j] += tile[i * kPanel<Element> + j];
    }
  }
};

}  // namespace

template <class Value, class Element>
std::size_t CpuGemm<Value, Element>::packed_elements(MatrixShape shape) {
  return shape.batch * round_up(shape.rows, kPanel<Element>) * shape.depth;
}

template <class Value, class Element>
void CpuGemm<Value, Element>::pack(ThreadPool& pool, const Value* matrix, MatrixShape shape, Element* packed,
                                   PackForm form) {
  const PackSource source(shape, form);
  constexpr std::size_t kRows = kPanel<Element>;
  const std::size_t panels = divide_up(shape.rows, kRows);
  pool.for_each(shape.batch * panels, divide_up(8192, shape.depth), [&](std::size_t begin, std::size_t end) {
    for (std::size_t panel = begin; panel < end; ++panel) {
      const std::size_t first = panel % panels * kRows;
      const std::size_t rows = std::min(kRows, shape.rows - first);
      const Value* in = matrix + source.row_start(panel / panels, first);
      Element* out = packed + panel * kRows * shape.depth;
      for (std::size_t k = 0; k < shape.depth; ++k) {
        for (std::size_t row = 0; row < kRows; ++row) {
          out[k * kRows + row] =
              row < rows ? static_cast<Element>(in[row * source.row_stride + k * source.depth_stride])
                         : Element{};
        }
      }
    }
  });
}

template <class Value, class Element>
void CpuGemm<Value, Element>::multiply(ThreadPool& pool, const Value* left, std::size_t rows,
                                       const Element* right, MatrixShape shape, Value* result,
                                       InstructionSet set, const ProductForm& form, int bits) {
  const Heads lefts = {form.heads, rows, shape.depth};
  const Heads results = {form.heads, rows, shape.rows};
  constexpr std::size_t kColumnBlock = kPanelsPerTask * kPanel<Element>;
  const std::size_t row_blocks = divide_up(rows, kRowBlock);
  const std::size_t column_blocks = divide_up(shape.rows, kColumnBlock);
  const std::size_t task_work = std::min(rows, kRowBlock) * std::min(shape.rows, kColumnBlock) * shape.depth;
  const auto run_tasks = [&](std::size_t begin, std::size_t end) {
    for (std::size_t task = begin; task < end; ++task) {
      const std::size_t row = task % row_blocks * kRowBlock;
      const std::size_t column = task / row_blocks % column_blocks * kColumnBlock;
      const std::size_t matrix = task / row_blocks / column_blocks;
      const Block<Value, Element> block = {
          .left = left + lefts.at(matrix, row, 0),
          .left_stride = lefts.row_stride(),
          .rows = std::min(kRowBlock, rows - row),
          .panels = right + (matrix * round_up(shape.rows, kPanel<Element>) + column) * shape.depth,
          .columns = std::min(kColumnBlock, shape.rows - column),
          .depth = shape.depth,
          .result = result + results.at(matrix, row, column),
          .result_stride = results.row_stride(),
          .addend = form.addend.size() == 0 ? nullptr
                                            : form.addend.data() + matrix / form.heads * shape.rows + column,
          .factor = form.factor,
          .bits = bits};
      block.run(set);
    }
  };
  pool.for_each(shape.batch * row_blocks * column_blocks, divide_up(1 << 20, task_work), run_tasks);
}

template struct CpuGemm<Word, Word>;
template struct CpuGemm<Word, std::uint32_t>;
template struct CpuGemm<float, float>;

}  // namespace tercet
