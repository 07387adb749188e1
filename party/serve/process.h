#pragma once

// What mpc-party asks of the system for its whole process.

#include <chrono>
#include <optional>

#include "core/descriptor.h"

namespace tercet {

/// Turns core dumps off, and sets the limits and the allocator up for a server.
void set_up_process();

/// Two of its steps, which the gateway takes too.
void forbid_core_dumps();
void allow_all_descriptors();

/// SIGTERM and SIGINT, and perhaps the end of standard input.
class StopRequests {
 public:
  enum class Kind { signal, end_of_input };

  /// Must come before any thread starts, so that all of them leave these signals to it.
  explicit StopRequests(bool with_stdin);

  /// The next one, unless `patience` passes first.
  std::optional<Kind> wait(std::optional<std::chrono::milliseconds> patience = {});

 private:
  Descriptor signals_;
  bool with_stdin_;
};

}  // namespace tercet
