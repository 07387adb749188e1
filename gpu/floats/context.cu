#include <map>

#include "gpu/card_setup.cuh"
#include "gpu/floats/context.cuh"
#include "gpu/floats/launch.h"

namespace tercet::floats {

Context::Context(int number)
    : number_(number), name_(gpu::usable_card_name(number)), pool_(gpu::create_memory_pool(number)) {}

Context& Context::current() {
  // They are never destroyed, since the driver may be gone by the time that statics are.
  static std::mutex mutex;
  static auto& contexts = *new std::map<int, Context*>;
  int number = 0;
  check(cudaGetDevice(&number), "looking for a GPU");
  const std::lock_guard lock(mutex);
  Context*& context = contexts[number];
  if (context == nullptr) context = new Context(number);
  return *context;
}

std::shared_ptr<void> Context::allocate(std::size_t bytes) {
  void* block = nullptr;
  check(cudaMallocFromPoolAsync(&block, bytes, pool_, nullptr), "allocating GPU memory");
  return {block, [](void* used) { cudaFreeAsync(used, nullptr); }};
}

void Context::trim() noexcept {
  cudaStreamSynchronize(nullptr);
  cudaMemPoolTrimTo(pool_, 0);
}

void require_gpu() {
  int count = 0;
  if (const cudaError_t status = cudaGetDeviceCount(&count); status != cudaSuccess)
    fail(ErrorKind::unavailable, "there is no usable GPU: ", cudaGetErrorString(status));
  Context::current();
}

bool is_on_gpu(const void* pointer) {
  cudaPointerAttributes attributes = {};
  check(cudaPointerGetAttributes(&attributes, pointer), "looking up a pointer");
  if (attributes.type == cudaMemoryTypeDevice) return attributes.device == Context::current().number();
  return attributes.type != cudaMemoryTypeUnregistered && attributes.devicePointer == pointer;
}

}  // namespace tercet::floats
