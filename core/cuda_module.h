#pragma once

#include "core/device.h"

/// The one entry point of the CUDA module. `version` is the caller's, and must equal the module's. It
/// returns a device that the caller owns, or throws an Error that says why there is none.
extern "C" __attribute__((visibility("default"))) tercet::Device* tercet_open_cuda_device(
    const char* version);
