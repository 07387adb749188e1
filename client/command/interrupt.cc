#include "client/command/interrupt.h"

#include <atomic>

namespace tercet {
namespace {

// A signal handler can reach nothing else.
std::atomic<bool> was_pressed = false;

}  // namespace

Interrupt::Interrupt() {
  was_pressed = false;
  sigaction(SIGINT, nullptr, &before_);
  if (before_.sa_handler == SIG_IGN) return;  // As a shell asks of a job in the background.
  struct sigaction action {};
  action.sa_handler = [](int) { was_pressed = true; };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
}

Interrupt::~Interrupt() {
  sigaction(SIGINT, &before_, nullptr);
}

bool Interrupt::happened() const {
  return was_pressed;
}

}  // namespace tercet
