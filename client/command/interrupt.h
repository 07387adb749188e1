#pragma once

#include <csignal>
#include <exception>

namespace tercet {

/// The user pressed Ctrl-C. The command should unwind, which stops local parties, and say nothing.
struct Interrupted : std::exception {};

/// While it lasts, the first Ctrl-C is only noted, and a second ends the program. One may exist at a time.
class Interrupt {
 public:
  Interrupt();
  Interrupt(const Interrupt&) = delete;
  Interrupt& operator=(const Interrupt&) = delete;
  ~Interrupt();

  [[nodiscard]] bool happened() const;

 private:
  struct sigaction before_ {};
};

}  // namespace tercet
