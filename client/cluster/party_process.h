#pragma once

#include <sys/types.h>

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "core/descriptor.h"
#include "core/error.h"

namespace tercet {

/// $TERCET_PARTY if it is set, else the mpc-party beside the running program, in a `bin` folder next to that
/// program's, or on the PATH. Throws bad_input if there is none.
std::filesystem::path find_party_program();

/// A child mpc-party. It watches a pipe that only this object holds, so it stops when this process ends in
/// any way, whichever thread started it.
class PartyProcess {
 public:
  /// The child's output is appended to `log`.
  PartyProcess(const std::vector<std::string>& arguments, std::filesystem::path log);
  PartyProcess(const PartyProcess&) = delete;
  PartyProcess& operator=(const PartyProcess&) = delete;

  /// Stops the child, by force if it does not respond.
  ~PartyProcess();

  [[nodiscard]] pid_t id() const { return id_; }

  /// Asks the child to stop, and returns at once.
  void release() { lifeline_ = Descriptor(); }

  /// The child's exit code, or 128 plus its signal, once it has ended.
  [[nodiscard]] std::optional<int> exit_code();

  /// What a child that has ended said was wrong.
  [[nodiscard]] Error failure();

 private:
  std::filesystem::path log_;
  std::size_t log_start_ = 0;
  Descriptor lifeline_;
  pid_t id_ = 0;
  std::optional<int> exit_code_;
};

}  // namespace tercet
