#pragma once

// What Linux says of this process and its memory and cores.

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string_view>

#include "core/gpu_card.h"

namespace tercet {

/// The number after `key` in a file of such lines, as /proc/meminfo is.
std::optional<std::uint64_t> read_figure(const std::filesystem::path& file, std::string_view key);

/// The machine's memory, or what this process's control groups and limits leave it. Cached files count as
/// free, and swap does not. `root` stands for "/".
Memory host_memory(const std::filesystem::path& root = "/");

/// host_memory(), less a reserve that tensors may not take. gRPC ends the process if it cannot allocate, and
/// so does the kernel at a control group's limit.
Memory memory_for_tensors();

/// Whether memory_for_tensors() has `bytes` more, or else swap has, which the caller is about to take.
/// Thread-safe.
bool has_room_for(std::uint64_t bytes);

/// The cores that this process may run on, or its control groups' quota of time, rounded up, if that is less.
std::size_t usable_cores(const std::filesystem::path& root = "/");

}  // namespace tercet
