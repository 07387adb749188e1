#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <mutex>

namespace tercet::collection {

/// A file that holds room on the disk for SQLite's journal, without which nothing could be erased from a
/// database that has filled the disk.
class Reserve {
 public:
  explicit Reserve(std::filesystem::path database);

  /// Calls `grow`, which adds about `bytes` to the database, once there is room to erase them again. Throws
  /// NoRoom if there is not.
  void keep_during(std::uint64_t bytes, const std::function<void()>& grow);

  /// Calls `work`. If that throws NoRoom, gives up the room for a second call, and then takes it again.
  void lend_to(const std::function<void()>& work);

  /// Holds as much as the database now needs, if the disk has that.
  void fit();

 private:
  /// Returns the error's number, or 0.
  [[nodiscard]] int hold(std::uint64_t coming_bytes) const;

  const std::filesystem::path database_;
  const std::filesystem::path file_;
  std::recursive_mutex mutex_;
};

}  // namespace tercet::collection
