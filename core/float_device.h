#pragma once

#include <cstddef>
#include <memory>
#include <string>

#include "core/device.h"
#include "core/float_steps.h"

namespace tercet {

/// A GPU for cleartext floats. Its work runs in the order of the calls, and only download() waits for it.
/// Thread-safe.
class FloatDevice {
 public:
  virtual ~FloatDevice() = default;

  [[nodiscard]] virtual std::string name() const = 0;
  [[nodiscard]] virtual std::size_t free_bytes() const = 0;

  /// The memory may be let go as soon as the last step that uses it is queued.
  virtual std::shared_ptr<void> allocate(std::size_t bytes) = 0;

  virtual void upload(void* to, const void* from, std::size_t bytes) = 0;
  virtual void copy(void* to, const void* from, std::size_t bytes) = 0;
  virtual void download(void* to, const void* from, std::size_t bytes) = 0;
  virtual void run(const floats::Step& step) = 0;
};

/// Chooses as open_device() does, and is null for the CPU.
std::unique_ptr<FloatDevice> open_float_device(DeviceChoice choice);

}  // namespace tercet
