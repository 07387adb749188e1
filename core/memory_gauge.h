#pragma once

#include <algorithm>
#include <cstdint>
#include <mutex>

#include "core/device.h"

namespace tercet {

/// Counts the bytes in the buffers of a device and its forks. Thread-safe.
class MemoryGauge {
 public:
  struct Reading {
    std::uint64_t held = 0;
    std::uint64_t peak = 0;
  };

  void add(std::uint64_t bytes) {
    const std::lock_guard lock(mutex_);
    reading_.held += bytes;
    reading_.peak = std::max(reading_.peak, reading_.held);
  }

  void remove(std::uint64_t bytes) {
    const std::lock_guard lock(mutex_);
    reading_.held -= bytes;
  }

  void restart_peak() {
    const std::lock_guard lock(mutex_);
    reading_.peak = reading_.held;
  }

  [[nodiscard]] Reading read() const {
    const std::lock_guard lock(mutex_);
    return reading_;
  }

 private:
  mutable std::mutex mutex_;
  Reading reading_;
};

/// A device that owns memory, as one that only wraps another does not.
class GaugedDevice : public Device {
 public:
  [[nodiscard]] virtual MemoryGauge& gauge() const = 0;

  /// Gives back to the system what it keeps for reuse. Safe from any thread.
  virtual void trim() const = 0;
};

/// Null unless `device` is a GaugedDevice.
inline MemoryGauge* gauge_of(const Device& device) {
  const auto* gauged = dynamic_cast<const GaugedDevice*>(&device);
  return gauged != nullptr ? &gauged->gauge() : nullptr;
}

}  // namespace tercet
