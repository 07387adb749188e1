#pragma once

#include "core/field_product.h"
#include "gpu/queue.cuh"

namespace tercet::gpu {

/// Queues the steps of gpu/field_steps.h, with working memory from `device`.
void multiply_field_on_gpu(Device& device, const Queue& queue, const FieldProduct& product);

}  // namespace tercet::gpu
