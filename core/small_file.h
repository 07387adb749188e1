#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace tercet {

/// read_file(), for a kind of file that is never large. Throws bad_input for one of more than `mebibytes`,
/// and reads no more than that of one without an end.
std::string read_small_file(const std::filesystem::path& path, std::uintmax_t mebibytes);

}  // namespace tercet
