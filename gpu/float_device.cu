#include <string_view>

#include "core/cuda_module.h"
#include "core/float_device.h"
#include "gpu/floats/context.cuh"
#include "gpu/floats/launch.h"

namespace tercet::gpu {
namespace {

/// CUDA's first GPU, which a thread must choose again if it has served another.
floats::Context& first_gpu() {
  check(cudaSetDevice(0), "looking for a GPU");
  return floats::Context::current();
}

class CudaFloatDevice final : public FloatDevice {
 public:
  ~CudaFloatDevice() override { context_.trim(); }

  [[nodiscard]] std::string name() const override { return context_.name(); }

  [[nodiscard]] std::size_t free_bytes() const override {
    first_gpu().trim();
    std::size_t free = 0;
    std::size_t total = 0;
    check(cudaMemGetInfo(&free, &total), "asking for the free memory");
    return free;
  }

  std::shared_ptr<void> allocate(std::size_t bytes) override { return first_gpu().allocate(bytes); }

  void upload(void* to, const void* from, std::size_t bytes) override {
    first_gpu();
    // The driver has read pageable memory by the time that this returns.
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyHostToDevice), "copying to the GPU");
  }

  void copy(void* to, const void* from, std::size_t bytes) override {
    first_gpu();
    check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice), "copying on the GPU");
  }

  void download(void* to, const void* from, std::size_t bytes) override {
    first_gpu();
    check(cudaMemcpy(to, from, bytes, cudaMemcpyDeviceToHost), "copying from the GPU");
  }

  void run(const floats::Step& step) override {
    first_gpu();
    std::visit([](const auto& chosen) { floats::launch(chosen); }, step);
  }

 private:
  floats::Context& context_ = first_gpu();
};

}  // namespace
}  // namespace tercet::gpu

tercet::FloatDevice* tercet_open_float_gpu(const char* version) {
  tercet::ensure(std::string_view(version) == TERCET_VERSION,
                 "the CUDA module is from Tercet " TERCET_VERSION);
  return new tercet::gpu::CudaFloatDevice;
}
