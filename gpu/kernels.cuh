#pragma once

#include <cuda_runtime.h>

#include "core/device.h"

namespace tercet::gpu {

/// Queues one of the kernels of sharing/kernels.h.
void launch_kernel(cudaStream_t stream, const Launch& launch);

/// Queues the first `blocks` 64-byte blocks of a keystream.
void launch_keystream(cudaStream_t stream, const Key& key, std::uint64_t nonce, std::uint64_t* out,
                      std::size_t blocks);

}  // namespace tercet::gpu
