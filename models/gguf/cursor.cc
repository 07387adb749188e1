#include "models/gguf/cursor.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace tercet::gguf {
namespace {

static_assert(std::endian::native == std::endian::little, "numbers are read in place");

constexpr std::uint64_t max_header_bytes = 100'000'000;
constexpr std::uint64_t max_entries = 1 << 23;  // Eight for each token of the largest vocabulary.
constexpr std::uint64_t buffer_bytes = 1 << 16;

}  // namespace

std::size_t Cursor::count(const char* things, std::size_t bytes) {
  const auto claimed = number<std::uint64_t>();
  if (claimed > (max_header_bytes - std::min(position_, max_header_bytes)) / bytes) {
    malformed("at byte ", position_ - sizeof claimed, " it claims ", claimed, " ", things);
  }
  require_size(position_ + claimed * bytes, "at least ");
  return claimed;
}

std::size_t Cursor::entries(std::size_t bytes) {
  const std::size_t claimed = count("entries in a list", bytes);
  entries_ += claimed;
  if (entries_ > max_entries) malformed("its lists claim ", entries_, " entries");
  return claimed;
}

std::string Cursor::text() {
  std::string value(count("bytes of text", 1), '\0');
  read(std::as_writable_bytes(std::span(value)));
  return value;
}

void Cursor::require_size(std::uint64_t expected, const char* qualifier) const {
  if (size_ < expected) {
    fail(ErrorKind::bad_input, place_, " is cut off: expected ", qualifier, expected, " bytes, found ", size_,
         ". Delete it and download it again.");
  }
}

void Cursor::read(std::span<std::byte> bytes) {
  require_size(position_ + bytes.size(), "at least ");
  if (position_ + bytes.size() > arrived_) throw NotYetThere();
  while (!bytes.empty()) {
    if (unread_.empty()) {
      buffer_.resize(std::min(buffer_bytes, arrived_ - position_));
      file_.read_at(position_, std::as_writable_bytes(std::span(buffer_)));
      unread_ = buffer_;
    }
    const std::size_t taken = std::min(bytes.size(), unread_.size());
    std::memcpy(bytes.data(), unread_.data(), taken);
    unread_.remove_prefix(taken);
    bytes = bytes.subspan(taken);
    position_ += taken;
  }
}

std::string printable(std::string_view name) {
  std::string shown(name.substr(0, 160));
  std::ranges::replace_if(
      shown, [](unsigned char c) { return c < ' ' || c > '~'; }, '?');
  return shown;
}

}  // namespace tercet::gguf
