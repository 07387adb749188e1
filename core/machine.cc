#include "core/machine.h"

#include <malloc.h>
#include <sched.h>
#include <sys/resource.h>

#include <algorithm>
#include <fstream>
#include <mutex>
#include <sstream>
#include <thread>
#include <vector>

namespace tercet {
namespace {

namespace fs = std::filesystem;

/// Where one version of control groups keeps its figures.
struct Hierarchy {
  std::string_view controller;
  const char* folder;
  const char* limit;
  const char* usage;
  const char* active_files;
  const char* inactive_files;
};

constexpr Hierarchy kVersionOne = {"memory",
                                   "sys/fs/cgroup/memory",
                                   "memory.limit_in_bytes",
                                   "memory.usage_in_bytes",
                                   "total_active_file",
                                   "total_inactive_file"};
constexpr Hierarchy kVersionTwo = {
    "", "sys/fs/cgroup", "memory.max", "memory.current", "active_file", "inactive_file"};

std::optional<std::uint64_t> read_number(std::istream&& text) {
  std::uint64_t number = 0;
  return text >> number ? std::optional(number) : std::nullopt;
}

/// This process's control group and those above it, since a limit may be on any. A container sees its own at
/// the top.
std::vector<fs::path> own_groups(const fs::path& root, const char* folder, std::string_view controller) {
  std::vector<fs::path> groups = {root / folder};
  std::ifstream lines(root / "proc/self/cgroup");
  for (std::string line; std::getline(lines, line);) {  // Such as "4:cpu,cpuacct:/a/b".
    const std::size_t first = line.find(':') + 1;
    const std::size_t end = line.find(":/", first);
    if (end == std::string::npos) continue;
    const std::string controllers = ',' + line.substr(first, end - first) + ',';
    if (controllers.find(',' + std::string(controller) + ',') == std::string::npos) continue;
    for (const fs::path& name : fs::path(line.substr(end + 2))) groups.push_back(groups.back() / name);
    break;
  }
  return groups;
}

void narrow(Memory& memory, const fs::path& group, const Hierarchy& files) {
  const std::optional<std::uint64_t> limit = read_number(std::ifstream(group / files.limit));
  if (!limit) return;
  const std::uint64_t usage = read_number(std::ifstream(group / files.usage)).value_or(0);
  const std::uint64_t cached = read_figure(group / "memory.stat", files.active_files).value_or(0) +
                               read_figure(group / "memory.stat", files.inactive_files).value_or(0) +
                               read_figure(group / "memory.stat", "slab_reclaimable").value_or(0);
  memory.narrow(*limit, usage - std::min(usage, cached));
}

}  // namespace

std::optional<std::uint64_t> read_figure(const fs::path& file, std::string_view key) {
  std::ifstream lines(file);
  for (std::string line; std::getline(lines, line);) {
    std::istringstream words(line);
    if (std::string first; words >> first && first == key) return read_number(std::move(words));
  }
  return std::nullopt;
}

Memory host_memory(const fs::path& root) {
  const auto bytes = [&](std::string_view key) {
    const std::optional<std::uint64_t> kibibytes = read_figure(root / "proc/meminfo", key);
    return kibibytes ? *kibibytes << 10 : UINT64_MAX;
  };
  Memory memory = {bytes("MemAvailable:"), bytes("MemTotal:")};
  for (const Hierarchy& files : {kVersionOne, kVersionTwo}) {
    for (const fs::path& group : own_groups(root, files.folder, files.controller))
      narrow(memory, group, files);
  }
  for (const auto& [resource, key] : {std::pair(RLIMIT_AS, "VmSize:"), std::pair(RLIMIT_DATA, "VmData:")}) {
    rlimit limit = {};
    if (getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY)
      memory.narrow(limit.rlim_cur, read_figure(root / "proc/self/status", key).value_or(0) << 10);
  }
  return memory;
}

Memory memory_for_tensors() {
  Memory memory = host_memory();
  memory.free -= std::min({memory.free, memory.total / 8, std::uint64_t{256} << 20});
  return memory;
}

namespace {

/// With no limit of its own, a process is slowed by swapping, and not ended.
std::uint64_t room_with_swap() {
  const Memory memory = memory_for_tensors();
  const auto bytes = [](const char* key) { return read_figure("/proc/meminfo", key).value_or(0) << 10; };
  return memory.free + (memory.total == bytes("MemTotal:") ? bytes("SwapFree:") : 0);
}

}  // namespace

bool has_room_for(std::uint64_t bytes) {
  static std::mutex mutex;
  static std::uint64_t allowance = 0;  // What may be taken before the next look, which reads a dozen files.
  const std::lock_guard lock(mutex);
  if (bytes <= allowance) {
    allowance -= bytes;
    return true;
  }
  allowance = 0;
  std::uint64_t free = room_with_swap();
  if (free < bytes && malloc_trim(0) != 0) free = room_with_swap();
  if (free < bytes) return false;
  allowance = std::min((free - bytes) / 4, std::uint64_t{64} << 20);
  return true;
}

std::size_t usable_cores(const fs::path& root) {
  cpu_set_t allowed;
  std::int64_t cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                           ? CPU_COUNT(&allowed)
                           : std::thread::hardware_concurrency();
  // No quota is written as "max" or as -1.
  const auto limit = [&](std::istream& quotas, std::istream& periods) {
    std::int64_t quota = 0;
    std::int64_t period = 0;
    if (quotas >> quota && periods >> period && quota > 0 && period > 0)
      cores = std::min(cores, (quota - 1) / period + 1);
  };
  for (const fs::path& group : own_groups(root, kVersionTwo.folder, kVersionTwo.controller)) {
    std::ifstream both(group / "cpu.max");
    limit(both, both);
  }
  for (const fs::path& group : own_groups(root, "sys/fs/cgroup/cpu", "cpu")) {
    std::ifstream quota(group / "cpu.cfs_quota_us");
    std::ifstream period(group / "cpu.cfs_period_us");
    limit(quota, period);
  }
  return std::max<std::int64_t>(cores, 1);
}

}  // namespace tercet
