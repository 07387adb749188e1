#pragma once

#include <memory>

#include "core/device.h"

namespace tercet {

/// The host's cores. Its buffers are host memory, and each call finishes before it returns.
std::unique_ptr<Device> make_cpu_device();

inline bool is_cpu(const Device& device) {
  return device.name() == "cpu";
}

}  // namespace tercet
