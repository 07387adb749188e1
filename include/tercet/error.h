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

/// Tells apart errors of one kind that a program may want to treat differently. Later versions add values.
enum class Reason {
  none = 0,
  overloaded = 1,     ///< unavailable: a party has too much to do, and did nothing.
  too_long = 2,       ///< bad_input: a text has more tokens than are allowed.
  missing_role = 3,   ///< refused: the caller's certificate lacks a role.
  untrusted = 4,      ///< refused: the caller's certificate is not accepted.
  wire_version = 5,   ///< refused: the two ends run releases that cannot work together.
  no_model = 6,       ///< refused: a party has no shares of the model for this protocol.
  other_sharing = 7,  ///< refused: the model was refreshed or replaced, and nothing was computed.
  other_model = 8,    ///< bad_input: two trios hold different models under one name.
};

/// The one exception that Tercet throws. Its message names the place, the cause and the cure, and
/// never a secret.
class __attribute__((visibility("default"))) Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message, Reason reason = Reason::none)
      : std::runtime_error(message), kind_(kind), reason_(reason) {}

  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }
  [[nodiscard]] Reason reason() const noexcept { return reason_; }

 private:
  ErrorKind kind_;
  Reason reason_;
};

}  // namespace tercet
