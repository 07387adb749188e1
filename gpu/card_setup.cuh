#pragma once

// What comes before any use of a GPU.

#include <cstdint>
#include <string>

#include "gpu/runtime.cuh"

namespace tercet::gpu {

/// Throws if there is no such GPU, and `unavailable` if it is too old.
inline std::string usable_card_name(int number) {
  cudaDeviceProp properties = {};
  check(cudaGetDeviceProperties(&properties, number), "looking for a GPU");
  if (properties.major * 10 + properties.minor < 75)
    fail(ErrorKind::unavailable, properties.name, " is older than compute capability 7.5");
  return properties.name;
}

/// It keeps all that is released, until it is trimmed.
inline cudaMemPool_t create_memory_pool(int number) {
  cudaMemPoolProps settings = {};
  settings.allocType = cudaMemAllocationTypePinned;
  settings.location = {cudaMemLocationTypeDevice, number};
  cudaMemPool_t pool = nullptr;
  check(cudaMemPoolCreate(&pool, &settings), "creating a memory pool");
  std::uint64_t keep_all = UINT64_MAX;
  check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all),
        "setting up a memory pool");
  return pool;
}

}  // namespace tercet::gpu
