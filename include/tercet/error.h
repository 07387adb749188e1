#pragma once

#include <stdexcept>
#include <string>

namespace tercet {

/// Why a call failed. Each value is also the exit code of the `tercet` command.
enum class ErrorKind {
  internal = 1,     ///< A fault in Tercet or in the machine under it.
  bad_input = 2,    ///< Bad usage, or a file or text that cannot be used.
  unavailable = 3,  ///< A party cannot be reached.
  refused = 4,      ///< Access denied, or a limit or budget reached.
  cheating = 5,     ///< Someone deviated from the protocol.
};

/// The one exception that Tercet throws. Its message names the place, the cause and the cure, and
/// never a secret.
class __attribute__((visibility("default"))) Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}

  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }

 private:
  ErrorKind kind_;
};

}  // namespace tercet
