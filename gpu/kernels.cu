#include <array>

#include "gpu/kernels.cuh"
#include "gpu/runtime.cuh"
#include "sharing/kernels.h"

namespace tercet::gpu {
namespace {

template <class Kernel>
void launch_as(cudaStream_t stream, const Launch& launch) {
  ensure(launch.argument_bytes == sizeof(Kernel), "the CUDA module is from another build of Tercet");
  run(stream, *static_cast<const Kernel*>(launch.arguments), element_count({launch.count}));
}

template <class... Kernels>
constexpr auto launchers(KernelList<Kernels...> /*list*/) {
  return std::array{&launch_as<Kernels>...};
}

}  // namespace

void launch_kernel(cudaStream_t stream, const Launch& launch) {
  static constexpr auto kLaunchers = launchers(AllKernels{});
  ensure(static_cast<std::size_t>(launch.kernel) < kLaunchers.size(), "the CUDA module has no kernel ",
         launch.kernel);
  kLaunchers[launch.kernel](stream, launch);
}

}  // namespace tercet::gpu
