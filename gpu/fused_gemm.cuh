#pragma once

#include <cuda_runtime.h>

#include <optional>

#include "core/device.h"

namespace tercet::gpu {

/// The product of gpu/ring_gemm.cuh in one kernel, which also splits the left matrix and joins the digits.
class FusedGemm {
 public:
  /// None if the code that this card runs was compiled for less than compute capability 8.0.
  static std::optional<FusedGemm> for_card(int number);

  /// False for products so large that cuBLAS's higher peak rate repays its launches and its extra passes.
  static bool beats_cublas(std::size_t rows, MatrixShape right);

  /// As Device::multiply_as(), once its arguments are checked. It allocates from `device`.
  Buffer multiply(Device& device, cudaStream_t stream, const ProductForm& form, const Buffer& left,
                  std::size_t rows, const PackedMatrix& right, int bits) const;

 private:
  explicit FusedGemm(std::size_t processors) : processors_(processors) {}

  std::size_t processors_;
};

}  // namespace tercet::gpu
