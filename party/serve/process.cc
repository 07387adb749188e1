#include "party/serve/process.h"

#include <malloc.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include <array>
#include <csignal>
#include <fstream>

#include "core/error.h"

#include "core/machine.h"

namespace tercet {
namespace {

void die_without_dump(int signal) {
  prctl(PR_SET_DUMPABLE, 0);
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

/// Every round frees megabytes that the next one needs again. Handing them back to the system would cost a
/// page fault for every 4 KiB received. Each arena keeps the most that it ever held, so there are few, unless
/// there are cores enough for the lanes' threads to queue for them.
void keep_freed_memory() {
  mallopt(M_ARENA_MAX, usable_cores() >= 8 ? 32 : 2);
  mallopt(M_MMAP_THRESHOLD, 32 << 20);
  mallopt(M_TRIM_THRESHOLD, 256 << 20);
  mallopt(M_TOP_PAD, 64 << 20);
}

/// Under `ulimit -v` or `-d` it is addresses that run out. A heap keeps those even when it is trimmed, and
/// then leaves none for a stack. So large blocks get mappings of their own.
void return_freed_addresses() {
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 64 << 10);
}

bool is_limited(int resource) {
  rlimit limit = {};
  return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
}

}  // namespace

/// A dump would put shares and keys on disk. A system that pipes dumps to a collector ignores the limit, and
/// the filter still leaves it the registers, so the process forbids the dump as it dies. Doing that from the
/// start would hide its /proc entries from its own user's tools.
void forbid_core_dumps() {
  const rlimit none = {0, 0};
  ensure(setrlimit(RLIMIT_CORE, &none) == 0, "cannot turn core dumps off");
  std::ofstream("/proc/self/coredump_filter") << "0";
  for (const int signal :
       {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGQUIT, SIGSEGV, SIGSYS, SIGTRAP, SIGXCPU, SIGXFSZ}) {
    struct sigaction present = {};
    sigaction(signal, nullptr, &present);
    if (present.sa_handler == SIG_DFL) std::signal(signal, die_without_dump);  // A sanitizer keeps its own.
  }
}

/// The usual soft limit of 1024 is less than the connections that a party takes.
void allow_all_descriptors() {
  rlimit limit = {};
  if (getrlimit(RLIMIT_NOFILE, &limit) != 0) return;
  limit.rlim_cur = limit.rlim_max;
  setrlimit(RLIMIT_NOFILE, &limit);
}

void set_up_process() {
  forbid_core_dumps();
  is_limited(RLIMIT_AS) || is_limited(RLIMIT_DATA) ? return_freed_addresses() : keep_freed_memory();
  allow_all_descriptors();
  std::signal(SIGPIPE, SIG_IGN);
}

StopRequests::StopRequests(bool with_stdin) : with_stdin_(with_stdin) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  signals_ = Descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
  ensure(static_cast<bool>(signals_), "cannot wait for signals: ", system_reason());
}

std::optional<StopRequests::Kind> StopRequests::wait(std::optional<std::chrono::milliseconds> patience) {
  std::array<pollfd, 2> watched = {{{signals_.get(), POLLIN}, {with_stdin_ ? STDIN_FILENO : -1, POLLIN}}};
  do {
    if (poll(watched.data(), watched.size(), patience ? static_cast<int>(patience->count()) : -1) <= 0)
      continue;
    signalfd_siginfo taken = {};
    if (watched[0].revents != 0 && read(signals_.get(), &taken, sizeof taken) > 0) return Kind::signal;
    char ignored = 0;
    if (watched[1].revents != 0 && read(STDIN_FILENO, &ignored, 1) <= 0) return Kind::end_of_input;
  } while (!patience);
  return std::nullopt;
}

}  // namespace tercet
