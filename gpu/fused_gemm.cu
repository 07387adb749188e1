#include <algorithm>

#include "gpu/fused_gemm.cuh"
#include "gpu/fused_kernels.cuh"
#include "gpu/runtime.cuh"

namespace tercet::gpu {
namespace {

/// One form of the kernel, compiled for one number of digits.
struct Kernel {
  void (*function)(Product);
  unsigned rows;
  unsigned columns;
  unsigned threads;
  unsigned blocks_per_processor;
  unsigned least_span;  ///< A shallower split costs more in atomic additions than it saves.
  unsigned shared_bytes;
};

template <class Chosen>
Kernel describe() {
  static_assert(sizeof(typename Chosen::Shared) <= 99 << 10, "the most that a block may have on Ada");
  return {.function = fused_product<Chosen>,
          .rows = Chosen::kRows,
          .columns = Chosen::kColumns,
          .threads = Chosen::kThreads,
          .blocks_per_processor = Chosen::kBlocksPerProcessor,
          .least_span = Chosen::kLeastSpan,
          .shared_bytes = sizeof(typename Chosen::Shared)};
}

template <template <int, int> class Form, int Digits = 8>
Kernel kernel_for(int bits) {
  if constexpr (Digits > 1) {
    if (bits <= 8 * (Digits - 1)) return kernel_for<Form, Digits - 1>(bits);
  }
  return describe<Form<Digits, Digits>>();
}

template <template <int, int> class Form>
Kernel kernel_for(const PackedMatrix& right, int bits) {
  if (!right.shorts) return kernel_for<Form>(bits);
  return bits <= 48 ? describe<Form<6, 2>>() : describe<Form<8, 2>>();
}

// The limits here were measured on an H200, and those in beats_cublas() on an H100 too.
Kernel choose_kernel(std::size_t rows, const PackedMatrix& right, int bits) {
  const MatrixShape& shape = right.shape;
  // The thin form reads the weights again for every eight rows, which is cheap only from the cache.
  const bool is_cached = shape.batch * shape.rows * shape.depth <= std::size_t{1} << 22;
  if (rows <= (is_cached ? 16 : 8)) return kernel_for<ThinForm>(right, bits);
  if (rows <= 32 || shape.rows <= 64 || shape.depth <= 128) return kernel_for<SmallTiles>(right, bits);
  return kernel_for<LargeTiles>(right, bits);
}

}  // namespace

std::optional<FusedGemm> FusedGemm::for_card(int number) {
  cudaFuncAttributes compiled = {};
  check(cudaFuncGetAttributes(&compiled, kernel_for<ThinForm>(1).function), "loading a kernel");
  if (compiled.ptxVersion < 80) return std::nullopt;
  int processors = 0;
  check(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, number),
        "counting multiprocessors");
  return FusedGemm(processors);
}

bool FusedGemm::beats_cublas(std::size_t rows, MatrixShape right) {
  return std::min({rows, right.rows, right.depth}) < 384 ||
         right.batch * rows * right.rows * right.depth < std::size_t{1} << 32;
}

Buffer FusedGemm::multiply(Device& device, cudaStream_t stream, const ProductForm& form, const Buffer& left,
                           std::size_t rows, const PackedMatrix& right, int bits) const {
  const Kernel kernel = choose_kernel(rows, right, bits);
  const Planes planes(right.shape, right.stored_bits());
  const std::size_t row_tiles = divide_up(rows, kernel.rows);
  const std::size_t column_tiles = divide_up(right.shape.rows, kernel.columns);
  const std::size_t tiles = element_count({right.shape.batch, planes.segments, row_tiles, column_tiles});
  // Too few tiles to fill the card are split along the depth.
  const std::size_t room = processors_ * kernel.blocks_per_processor / tiles;
  const std::size_t wanted = std::max<std::size_t>(std::min(room, planes.segment / kernel.least_span), 1);
  const std::size_t span = round_up(divide_up(planes.segment, wanted), Product::kSpanUnit);

  Product product = {.left = left.data(),
                     .right = reinterpret_cast<const std::int8_t*>(right.words.data()),
                     .addend = form.addend.size() == 0 ? nullptr : form.addend.data(),
                     .factor = form.factor,
                     .planes = planes,
                     .lefts = {form.heads, rows, right.shape.depth},
                     .results = {form.heads, rows, right.shape.rows},
                     .rows = static_cast<unsigned>(rows),
                     .bits = bits,
                     .row_tiles = static_cast<unsigned>(row_tiles),
                     .column_tiles = static_cast<unsigned>(column_tiles),
                     .splits = static_cast<unsigned>(divide_up(planes.segment, span)),
                     .span = static_cast<unsigned>(span)};
  const std::size_t words = right.shape.batch * rows * right.shape.rows;
  const Buffer result = product.shares_words() ? device.zeros(words) : device.allocate(words);
  product.out = result.data();
  if (kernel.shared_bytes > 48 << 10) {  // Which every kernel may have unasked.
    check(cudaFuncSetAttribute(kernel.function, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               kernel.shared_bytes),
          "reserving shared memory");
  }
  kernel.function<<<tiles * product.splits, kernel.threads, kernel.shared_bytes, stream>>>(product);
  check(cudaGetLastError(), "launching a product");
  return result;
}

}  // namespace tercet::gpu
