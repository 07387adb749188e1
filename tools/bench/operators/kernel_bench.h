#pragma once

#include <optional>
#include <vector>

#include "core/device.h"

namespace tercet {

/// A matrix of `rows` by `depth` times one of `depth` by `columns`.
struct ProductShape {
  std::size_t rows = 0;
  std::size_t depth = 0;
  std::size_t columns = 0;
};

/// The time of one call, over several samples.
struct CallSeconds {
  double median = 0;
  double least = 0;
  double most = 0;
};

struct ProductTiming {
  ProductShape shape;
  std::size_t bytes = 0;  ///< Of both operands, the weights as packed, and of the result.
  CallSeconds seconds;
  std::optional<CallSeconds> cublas_seconds;  ///< On a GPU, in a ring.
};

struct KernelReport {
  static constexpr int kSamples = 7;

  std::vector<ProductTiming> products;
  double copy_bytes_per_second = 0;  ///< Read plus written.
  std::optional<double>
      multiply_limit;  ///< On a CPU, in a ring: products a second, at two for each multiplication.
};

/// Times Device::multiply() on random words, and the device's limits. Without `bits`, it times
/// Device::multiply_field(). Throws if a result is wrong.
KernelReport bench_kernel(Device& device, const std::vector<ProductShape>& shapes, std::optional<int> bits);

}  // namespace tercet
