#pragma once

#include <filesystem>
#include <optional>
#include <string_view>

namespace tercet {

/// A file that was built or installed with this code, whether that is in a program, in the SDK's library or
/// in the Python package. `folder` is "bin" or "lib".
std::optional<std::filesystem::path> find_installed(std::string_view folder, std::string_view name);

}  // namespace tercet
