#pragma once

#include <algorithm>
#include <type_traits>

#include "core/device.h"
#include "core/instruction_set.h"
#include "sharing/kernels.h"
#include "sharing/word_vector.h"

namespace tercet {
namespace detail {

/// Each call of the kernel does `Length` elements.
template <class Kernel, int Length>
TERCET_INLINE void run_range(const void* arguments, std::size_t begin, std::size_t end) {
  const Kernel kernel = *static_cast<const Kernel*>(arguments);  // A copy, which no store can alias.
  for (std::size_t i = begin; i < end; i += Length) {
    if constexpr (Length == 1) {
      kernel(i);
    } else {
      kernel.template operator()<WordVector<Length>>(i);
    }
  }
}

template <class Kernel>
__attribute__((noinline)) void run_baseline(const void* arguments, std::size_t begin, std::size_t end) {
  run_range<Kernel, 1>(arguments, begin, end);
}

template <class Kernel, int Length = 1>
TERCET_AVX2 __attribute__((flatten)) void run_avx2(const void* arguments, std::size_t begin,
                                                   std::size_t end) {
  run_range<Kernel, Length>(arguments, begin, end);
}

template <class Kernel>
TERCET_AVX512 __attribute__((flatten)) void run_avx512(const void* arguments, std::size_t begin,
                                                       std::size_t end) {
  run_range<Kernel, 8>(arguments, begin, end);
}

/// The elements of a block share words, so it is run with the range that holds its first.
template <class Kernel, auto RunBlocks, auto RunRest>
void run_interleaved(const void* arguments, std::size_t begin, std::size_t end) {
  const std::size_t interleaved = static_cast<const Kernel*>(arguments)->wires.interleaved;
  const auto edge = [&](std::size_t i) { return std::min(round_up(i, masked::kBlockElements), interleaved); };
  if (edge(begin) < edge(end)) RunBlocks(arguments, edge(begin), edge(end));
  if (end > interleaved) RunRest(arguments, std::max(begin, interleaved), end);
}

}  // namespace detail

/// What runs a range of a kernel's elements on a CPU that has `set`. All give the same bits.
template <class Kernel>
auto host_function(InstructionSet set) -> decltype(Launch::on_host) {
  using namespace detail;
  if constexpr (requires { requires Kernel::kOnVectors; }) {
    if (set == InstructionSet::avx512) return run_interleaved<Kernel, run_avx512<Kernel>, run_avx2<Kernel>>;
    if (set == InstructionSet::avx2) return run_interleaved<Kernel, run_avx2<Kernel, 4>, run_avx2<Kernel>>;
    return run_interleaved<Kernel, run_baseline<Kernel>, run_baseline<Kernel>>;
  } else {
    return set == InstructionSet::baseline ? run_baseline<Kernel> : run_avx2<Kernel>;
  }
}

/// Runs `kernel` for each index below `count`. `work` is the rough cost of one call, in words touched.
template <class Kernel>
void launch(Device& device, const Kernel& kernel, std::size_t count, std::size_t work = 1) {
  constexpr int kPlace = AllKernels::place_of<Kernel>();
  static_assert(kPlace >= 0, "add the kernel to AllKernels");
  static_assert(std::is_trivially_copyable_v<Kernel>);
  device.launch({.kernel = kPlace,
                 .arguments = &kernel,
                 .argument_bytes = sizeof kernel,
                 .count = element_count({count}),
                 .work = work,
                 .on_host = host_function<Kernel>(best_instruction_set())});
}

}  // namespace tercet
