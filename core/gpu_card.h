#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/device.h"

namespace tercet {

/// In bytes.
struct Memory {
  std::uint64_t free = 0;
  std::uint64_t total = 0;

  /// Applies a further limit, of which `used` is taken.
  void narrow(std::uint64_t limit, std::uint64_t used) {
    free = std::min(free, limit - std::min(limit, used));
    total = std::min(total, limit);
  }
};

/// The further base of a Device that is a GPU. Thread-safe.
class GpuCard {
 public:
  virtual ~GpuCard() = default;

  [[nodiscard]] virtual int number() const = 0;
  [[nodiscard]] virtual std::string bus_id() const = 0;

  /// What this device keeps for reuse counts as free.
  [[nodiscard]] virtual Memory memory() const = 0;
};

/// Null unless `device` is a GpuCard.
inline const GpuCard* card_of(const Device& device) {
  return dynamic_cast<const GpuCard*>(&device);
}

using Devices = std::vector<std::unique_ptr<Device>>;

/// A device for each of `gpus`, by CUDA's numbers, or the one of open_device() if there are none or the
/// choice is `cpu`. Throws bad_input if one cannot be used.
Devices open_devices(DeviceChoice choice, std::span<const int> gpus);

/// Once `automatic` has taken the CPU: why it did.
std::string why_no_gpu();

}  // namespace tercet
