#pragma once

// Small files of a client's own state. The first line of each gives its version.

#include <filesystem>
#include <functional>
#include <string>
#include <vector>

namespace tercet {

using Note = std::vector<std::string>;

/// A note's size is limited, so a long list of ids goes in numbered ones of this many lines.
inline constexpr std::size_t kMostNoteLines = 100'000;

/// The lines of a note, or none if there is no such file. Throws bad_input for a file that is not one.
Note read_note(const std::filesystem::path& file);

/// Lets `change` alter a note, while no other process can, and returns the result once it is on the disk.
Note update_note(const std::filesystem::path& file, const std::function<void(Note&)>& change);

}  // namespace tercet
