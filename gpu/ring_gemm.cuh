#pragma once

// Products modulo 2^bits on int8 tensor cores. A word is up to eight signed base-256 digits. With one
// matrix's digit planes side by side and the other's reversed, digit d of the product is a single GEMM
// over d + 1 planes, which cuBLAS computes. gpu/fused_gemm.cuh reads the same packed matrices.

#include "core/device.h"
#include "gpu/queue.cuh"

namespace tercet::gpu {

/// As Device::pack_as() and multiply_as(), once their arguments are checked. Both allocate from `device`.
PackedMatrix pack_digits(Device& device, const Queue& queue, PackForm form, const Buffer& matrix,
                         MatrixShape shape, int bits);
Buffer multiply_digits(Device& device, const Queue& queue, const ProductForm& form, const Buffer& left,
                       std::size_t rows, const PackedMatrix& right, int bits);

}  // namespace tercet::gpu
