#pragma once

#include <cuda_runtime.h>

#include "core/device.h"

namespace tercet::gpu {

/// Queues one of the kernels of sharing/kernels.h.
void launch_kernel(cudaStream_t stream, const Launch& launch);

}  // namespace tercet::gpu
