#include "gpu/field_gemm.cuh"
#include "gpu/field_steps.h"
#include "gpu/runtime.cuh"

namespace tercet::gpu {
namespace {

struct Runner {
  const Queue& queue;

  template <class Step>
  void operator()(const Step& step, std::size_t count) const {
    run(queue.stream.get(), step, count);
  }

  void operator()(const field::DigitGemm& gemm) const {
    const auto rows = static_cast<int>(element_count({gemm.rows}));
    const auto columns = static_cast<int>(element_count({gemm.columns}));
    const auto depth = static_cast<int>(element_count({gemm.depth}));
    const auto batch = static_cast<int>(element_count({gemm.batch}));
    const std::int32_t one = 1;
    const std::int32_t zero = 0;
    // cuBLAS is column-major, so it computes the transpose.
    check(cublasGemmStridedBatchedEx(queue.blas.get(), CUBLAS_OP_T, CUBLAS_OP_N, columns, rows, depth, &one,
                                     gemm.right, CUDA_R_8I, depth, gemm.columns * gemm.depth, gemm.left,
                                     CUDA_R_8I, depth, gemm.rows * gemm.depth, &zero, gemm.sums, CUDA_R_32I,
                                     columns, gemm.rows * gemm.columns, batch, CUBLAS_COMPUTE_32I,
                                     CUBLAS_GEMM_DEFAULT),
          "multiplying in the field");
  }
};

}  // namespace

void multiply_field_on_gpu(Device& device, const Queue& queue, const FieldProduct& product) {
  // Splitting the large side costs as much as a few rows' products, and a tiny product only its launches.
  constexpr std::size_t kFewRows = 4;
  constexpr std::size_t kFewProducts = std::size_t{1} << 22;
  if (product.small.rows <= kFewRows || product.results() * product.depth <= kFewProducts) {
    field::multiply_by_lanes(device, Runner{queue}, product);
  } else {
    field::multiply_by_digits(device, Runner{queue}, product);
  }
}

}  // namespace tercet::gpu
