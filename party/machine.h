#pragma once

// What Linux says of this process and its memory.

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

}  // namespace tercet
