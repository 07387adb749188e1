#pragma once

#include <optional>
#include <string>

namespace tercet {

/// The part of the last moment in which the GPU at this PCI address ran a kernel, for any process. Nothing
/// where the driver's NVML library is missing or cannot say.
std::optional<double> gpu_utilization(const std::string& bus_id);

}  // namespace tercet
