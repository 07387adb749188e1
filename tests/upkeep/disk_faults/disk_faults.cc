// Preloaded into a party, to kill it or fill its disk at a point that a test chooses.

#include <dlfcn.h>
#include <sys/stat.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>

#include "tests/upkeep/disk_faults/plan.h"

namespace {

using tercet::test::DiskFault;

tercet::test::FaultPlan* plan() {
  static const char* const path = std::getenv(tercet::test::kFaultPlanVariable);
  static auto* const mapped = path != nullptr ? tercet::test::map_fault_plan(path) : nullptr;
  return mapped;
}

void pass_point() {
  if (plan() == nullptr || plan()->fault == DiskFault::none) return;
  if (--plan()->points_left < 0 && plan()->fault == DiskFault::kill) kill(getpid(), SIGKILL);
}

/// The log, which is the standard output and error, has a disk of its own.
bool is_full(int file) {
  struct stat status {};
  if (plan() == nullptr || plan()->fault != DiskFault::full || plan()->points_left > 0) return false;
  if (file <= STDERR_FILENO || fstat(file, &status) != 0 || !S_ISREG(status.st_mode)) return false;
  --plan()->points_left;
  errno = ENOSPC;
  return true;
}

template <class Result, class... Arguments>
Result forward(const char* name, Arguments... arguments) {
  return reinterpret_cast<Result (*)(Arguments...)>(dlsym(RTLD_NEXT, name))(arguments...);
}

int sync_file(const char* name, int file) {
  if (is_full(file)) return -1;
  pass_point();
  return forward<int>(name, file);
}

}  // namespace

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's names are reserved.
extern "C" {

ssize_t write(int file, const void* bytes, size_t size) {
  return is_full(file) ? -1 : forward<ssize_t>("write", file, bytes, size);
}

ssize_t pwrite64(int file, const void* bytes, size_t size, off64_t offset) {
  return is_full(file) ? -1 : forward<ssize_t>("pwrite64", file, bytes, size, offset);
}

int fsync(int file) {
  return sync_file("fsync", file);
}

int fdatasync(int file) {
  return sync_file("fdatasync", file);
}

int rename(const char* from, const char* to) noexcept {
  pass_point();
  return forward<int>("rename", from, to);
}

int unlink(const char* path) noexcept {
  pass_point();
  return forward<int>("unlink", path);
}
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
