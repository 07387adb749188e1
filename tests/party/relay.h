#pragma once

#include <atomic>
#include <thread>

#include "core/descriptor.h"

namespace tercet::test {

/// Carries one TCP connection from a loopback port of its own to another. Destroying it closes both ends, as
/// the system does for a process that is killed.
class Relay {
 public:
  explicit Relay(int target_port);

  [[nodiscard]] int port() const { return port_; }

  /// Passes nothing on from now on, as when a cable is pulled.
  void fall_silent() { silent_ = true; }

 private:
  void carry(const std::stop_token& stop, int target_port);

  Descriptor listener_;
  int port_ = 0;
  std::atomic<bool> silent_ = false;
  std::jthread thread_;
};

}  // namespace tercet::test
