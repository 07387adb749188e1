#pragma once

#include <memory>

#include "core/float_device.h"
#include "protocols/clear/reference_engine.h"
#include "protocols/weights.h"

namespace tercet {

/// The float engine on a GPU, in float32 throughout. It keeps each weight there from its first use on. Both
/// arguments must outlive it. Thread-safe.
std::unique_ptr<ReferenceEngine> make_gpu_engine(FloatDevice& device, const Weights& weights);

}  // namespace tercet
