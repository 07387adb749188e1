#pragma once

#include <csignal>
#include <exception>
#include <stop_token>
#include <thread>

namespace tercet {

/// The user pressed Ctrl-C. The command should unwind, which stops local parties, and say nothing.
struct Interrupted : std::exception {};

/// While it lasts, the first Ctrl-C is only noted, and a second ends the program. One may exist at a time.
class Interrupt {
 public:
  /// The first also requests a stop of `work`.
  explicit Interrupt(std::stop_source work = std::stop_source(std::nostopstate));
  Interrupt(const Interrupt&) = delete;
  Interrupt& operator=(const Interrupt&) = delete;
  ~Interrupt();

  [[nodiscard]] bool happened() const;

 private:
  struct sigaction before_ {};
  std::jthread watcher_;
};

}  // namespace tercet
