#include "tools/command/interrupt.h"

#include <semaphore.h>

#include <atomic>

namespace tercet {
namespace {

// A signal handler can reach nothing else.
std::atomic<bool> was_pressed = false;
sem_t wake_up;

}  // namespace

Interrupt::Interrupt(std::stop_source work) {
  was_pressed = false;
  sem_init(&wake_up, 0, 0);
  watcher_ = std::jthread([work = std::move(work)] {
    while (sem_wait(&wake_up) != 0) {
    }
    if (was_pressed) work.request_stop();
  });
  sigaction(SIGINT, nullptr, &before_);
  if (before_.sa_handler == SIG_IGN) return;  // As a shell asks of a job in the background.
  struct sigaction action {};
  action.sa_handler = [](int) {
    was_pressed = true;
    sem_post(&wake_up);
  };
  action.sa_flags = SA_RESTART | SA_RESETHAND;
  sigaction(SIGINT, &action, nullptr);
}

Interrupt::~Interrupt() {
  sigaction(SIGINT, &before_, nullptr);
  sem_post(&wake_up);
}

bool Interrupt::happened() const {
  return was_pressed;
}

}  // namespace tercet
