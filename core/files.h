#pragma once

#include <filesystem>
#include <string>

namespace tercet {

/// The whole file. Throws bad_input, naming the file and the cause, if it cannot be read.
std::string read_file(const std::filesystem::path& path);

/// The folder that holds the running program.
std::filesystem::path program_folder();

}  // namespace tercet
