#pragma once

#include <chrono>
#include <optional>

namespace tercet {

using Deadline = std::optional<std::chrono::steady_clock::time_point>;

}  // namespace tercet
