#pragma once

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <atomic>

namespace tercet::test {

/// Names the file that a test and a party with libdisk_faults.so preloaded both map.
inline constexpr const char* kFaultPlanVariable = "TERCET_TEST_FAULT_PLAN";

enum class DiskFault {
  none,
  kill,  ///< The party dies before a sync, a rename or a removal.
  full,  ///< From such a point on, no write or sync succeeds.
};

struct FaultPlan {
  std::atomic<DiskFault> fault;
  std::atomic<int> points_left;  ///< The fault has come once this is negative.
};

inline FaultPlan* map_fault_plan(const char* path) {
  const int file = open(path, O_RDWR | O_CLOEXEC);
  void* memory = mmap(nullptr, sizeof(FaultPlan), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  close(file);
  return memory == MAP_FAILED ? nullptr : static_cast<FaultPlan*>(memory);
}

}  // namespace tercet::test
