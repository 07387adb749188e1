#pragma once

#include <chrono>
#include <memory>

namespace tercet {

/// The moment at which a device reached a point in its queue, by its own clock. It may outlive the device.
class QueueStamp {
 public:
  virtual ~QueueStamp() = default;

  /// Waits until the device has reached this point. `earlier` is from the same hardware.
  [[nodiscard]] virtual std::chrono::nanoseconds since(const QueueStamp& earlier) const = 0;
};

/// The second base of a Device whose calls return before their work has run.
class StampedQueue {
 public:
  virtual ~StampedQueue() = default;

  /// Follows all that was asked for so far, copies included.
  virtual std::unique_ptr<QueueStamp> stamp() = 0;
};

}  // namespace tercet
