#pragma once

#include <type_traits>

#include "core/device.h"
#include "core/instruction_set.h"
#include "sharing/kernels.h"

namespace tercet {
namespace detail {

template <class Kernel>
TERCET_INLINE void run_range(const void* arguments, std::size_t begin, std::size_t end) {
  const Kernel kernel = *static_cast<const Kernel*>(arguments);  // A copy, which no store can alias.
  for (std::size_t i = begin; i < end; ++i) kernel(i);
}

template <class Kernel>
void run_baseline(const void* arguments, std::size_t begin, std::size_t end) {
  run_range<Kernel>(arguments, begin, end);
}

template <class Kernel>
TERCET_AVX2 void run_avx2(const void* arguments, std::size_t begin, std::size_t end) {
  run_range<Kernel>(arguments, begin, end);
}

}  // namespace detail

/// Runs `kernel` for each index below `count`. `work` is the rough cost of one call, in words touched.
template <class Kernel>
void launch(Device& device, const Kernel& kernel, std::size_t count, std::size_t work = 1) {
  constexpr int kPlace = AllKernels::place_of<Kernel>();
  static_assert(kPlace >= 0, "add the kernel to AllKernels");
  static_assert(std::is_trivially_copyable_v<Kernel>);
  const bool baseline = best_instruction_set() == InstructionSet::baseline;
  device.launch({.kernel = kPlace,
                 .arguments = &kernel,
                 .argument_bytes = sizeof kernel,
                 .count = element_count({count}),
                 .work = work,
                 .on_host = baseline ? detail::run_baseline<Kernel> : detail::run_avx2<Kernel>});
}

}  // namespace tercet
