#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <span>

namespace tercet {

/// An open file. Every failure is bad_input that names the file and the cause.
class OpenFile {
 public:
  /// `flags` are those of open(2).
  OpenFile(std::filesystem::path path, int flags);
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;
  ~OpenFile();

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::uint64_t size() const;

  /// Fills all of `bytes`. Safe to call from several threads.
  void read_at(std::uint64_t offset, std::span<std::byte> bytes) const;
  void write(std::span<const std::byte> bytes) const;
  void clear() const;
  void sync() const;

  /// Waits for an exclusive flock(2), which lasts until the file is closed.
  void lock() const;

 private:
  [[noreturn]] void failed(const char* action) const;

  std::filesystem::path path_;
  int descriptor_;
};

}  // namespace tercet
