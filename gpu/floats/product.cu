#include "gpu/floats/context.cuh"
#include "gpu/floats/launch.h"

namespace tercet::floats {

void launch(const Product& step) {
  const float one = 1;
  const float zero = 0;
  const long long rows = step.rows;
  const long long columns = step.columns;
  // cuBLAS is column-major, so it computes cᵀ = bᵀ · aᵀ.
  Context::current().with_blas([&](cublasHandle_t blas) {
    check(cublasSgemmStridedBatched(
              blas, step.b_transposed ? CUBLAS_OP_T : CUBLAS_OP_N, CUBLAS_OP_N, step.columns, step.rows,
              step.depth, &one, step.b, step.b_transposed ? step.depth : step.columns, columns * step.depth,
              step.a, step.depth, rows * step.depth, &zero, step.c, step.columns, rows * columns, step.batch),
          "multiplying matrices");
  });
}

}  // namespace tercet::floats
