#pragma once

#include <filesystem>

#include "fuzz/target.h"
#include "tests/support/paths.h"

namespace tercet::fuzz {

/// A file or folder of tests/data.
std::filesystem::path sample(const std::filesystem::path& name);

/// Writes a file for each part whose name could be a file's. A part "filler" has a number instead: that many
/// bytes are added to the file before it, so that a seed need not carry a checkpoint's weights.
void write_files(const test::TemporaryFolder& folder, const Input& input);

}  // namespace tercet::fuzz
