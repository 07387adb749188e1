#pragma once

#include "core/device.h"

namespace tercet {

class FloatDevice;

/// What the GPU's own kernels are measured against.
struct CudaBaseline {
  std::unique_ptr<Device> device;                                  ///< Leaves every product to cuBLAS.
  std::function<void(const Buffer& from, const Buffer& to)> copy;  ///< The driver's, queued on `device`.
};

/// Throws where open_device() would find no GPU.
std::unique_ptr<CudaBaseline> open_cuda_baseline();

}  // namespace tercet

/// The entry points of the CUDA module. `version` is the caller's, and must equal the module's. Each returns
/// an object that the caller owns, or throws an Error that says why there is none.
extern "C" {
__attribute__((visibility("default"))) tercet::Device* tercet_open_gpu(const char* version, int number);
__attribute__((visibility("default"))) tercet::CudaBaseline* tercet_open_cuda_baseline(const char* version);
__attribute__((visibility("default"))) tercet::FloatDevice* tercet_open_float_gpu(const char* version);
}
