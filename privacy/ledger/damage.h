#pragma once

#include <filesystem>
#include <stdexcept>

namespace tercet::privacy {

/// For a callback of Database::run() that finds a row which cannot be right. The database takes it as it does
/// damage that SQLite has found.
struct DamagedRow : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Where a damaged file is kept until its recovery has ended.
inline std::filesystem::path damaged_file(const std::filesystem::path& file) {
  return file.string() + ".damaged";
}

}  // namespace tercet::privacy
