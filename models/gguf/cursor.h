#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "core/error.h"
#include "models/checkpoint/open_file.h"

namespace tercet::gguf {

/// Thrown where a file that is still arriving does not yet have what is asked for.
struct NotYetThere : std::exception {};

/// Reads a header from its start, and never believes a length that the file cannot hold.
class Cursor {
 public:
  /// Messages call the file `place`. It has `size` bytes, or will have.
  Cursor(const OpenFile& file, std::string place, std::uint64_t size)
      : file_(file), place_(std::move(place)), size_(size), arrived_(std::min(size, file.size())) {}

  [[nodiscard]] const std::string& place() const { return place_; }
  [[nodiscard]] std::uint64_t size() const { return size_; }
  [[nodiscard]] std::uint64_t position() const { return position_; }

  template <class Number>
  Number number() {
    Number value{};
    read(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  /// A count of `things`, each of which takes at least `bytes` in the header.
  std::size_t count(const char* things, std::size_t bytes);
  std::string text();

  /// The same for a list. Its entries are widened in memory, so all lists together have a limit.
  std::size_t entries(std::size_t bytes);

  /// Throws bad_input unless the file has this many bytes.
  void require_size(std::uint64_t expected, const char* qualifier) const;

  template <class... Parts>
  [[noreturn]] void malformed(const Parts&... parts) const {
    fail(ErrorKind::bad_input, place_, " is not a valid GGUF file: ", parts...,
         ". Download or convert it again.");
  }

 private:
  void read(std::span<std::byte> bytes);

  const OpenFile& file_;
  std::string place_;
  std::uint64_t size_;
  std::uint64_t arrived_;
  std::uint64_t position_ = 0;
  std::uint64_t entries_ = 0;
  std::string buffer_;
  std::string_view unread_;  ///< The end of `buffer_`.
};

/// A name from a file, made short and printable.
std::string printable(std::string_view name);

}  // namespace tercet::gguf
