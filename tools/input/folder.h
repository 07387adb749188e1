#pragma once

#include <filesystem>

#include "tools/input/records.h"

namespace tercet {

/// A record for each file in and below `folder`, with its relative path as the id, in the order of those
/// paths' bytes. Hidden entries are left out. So are empty files, links to folders, and devices, with a
/// warning. A file that cannot be read as text is a bad row. Throws bad_input if no record is left.
std::vector<InputRecord> read_folder(const std::filesystem::path& folder, const std::string& encoding,
                                     const InputOptions& options, const Warn& warn);

}  // namespace tercet
