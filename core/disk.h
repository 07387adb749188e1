#pragma once

#include <filesystem>
#include <string_view>

#include "core/descriptor.h"

namespace tercet {

/// Makes a folder, and any above it. A folder that this makes is closed to other users.
void make_private_folder(const std::filesystem::path& folder);

/// A new file for reading and writing. Throws bad_input if it exists or cannot be made.
Descriptor create_file(const std::filesystem::path& path, int mode);

/// Throws `internal`, naming `path`, if the disk does not take all of it.
void write_all(const Descriptor& file, std::string_view bytes, const std::filesystem::path& path);

/// Within the open `folder`. Throws `internal` unless the new name is on the disk.
void rename_durably(const Descriptor& folder, const std::filesystem::path& from,
                    const std::filesystem::path& to);

/// Waits for an exclusive lock on a file or folder, which lasts until the result is closed.
[[nodiscard]] Descriptor lock_path(const std::filesystem::path& path);

/// Whether it exists, and no process has locked it.
[[nodiscard]] bool is_abandoned(const std::filesystem::path& path);

/// Removes the entries of `folder` that start with `prefix` and that no process has locked. The caller
/// holds the folder's lock, as everyone does between making such an entry and locking it.
void remove_abandoned(const std::filesystem::path& folder, std::string_view prefix);

/// A new private folder in `parent`, locked while this object lasts and removed with it. It first removes
/// those of the same `prefix` that interrupted runs left.
class ScratchFolder {
 public:
  /// Throws bad_input, with `cure` at the end, if the folder cannot be made.
  ScratchFolder(const std::filesystem::path& parent, std::string_view prefix, std::string_view cure = "");
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
  Descriptor lock_;
};

}  // namespace tercet
