#include "models/tokenizer/unicode.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <limits>

#include "core/error.h"
#include "models/tokenizer/unicode_tables.h"

namespace tercet {
namespace {

/// Reads the first character and returns its length, which is not positive if there is none.
utf8proc_ssize_t read_character(std::string_view bytes, utf8proc_int32_t& code) {
  return utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(bytes.data()), std::ssize(bytes), &code);
}

}  // namespace

Text decode_utf8(std::string_view bytes, std::string_view place) {
  // Word indices are ints, and a text has at most as many words as bytes.
  if (bytes.size() > std::numeric_limits<int>::max()) {
    fail(ErrorKind::bad_input, place, " is longer than 2 GiB. Split it.");
  }
  Text text;
  text.reserve(bytes.size());
  for (std::size_t at = 0; at < bytes.size();) {
    utf8proc_int32_t code = 0;
    const utf8proc_ssize_t length = read_character(bytes.substr(at), code);
    if (length <= 0)
      fail(ErrorKind::bad_input, place, " is not UTF-8 at byte ", at + 1, ". Save it as UTF-8.");
    text.push_back({static_cast<char32_t>(code), static_cast<std::uint32_t>(text.size())});
    at += length;
  }
  return text;
}

bool is_utf8(std::string_view bytes) {
  for (utf8proc_int32_t code = 0; !bytes.empty();) {
    const utf8proc_ssize_t length = read_character(bytes, code);
    if (length <= 0) return false;
    bytes.remove_prefix(length);
  }
  return true;
}

void append_utf8(std::string& bytes, char32_t code) {
  std::array<utf8proc_uint8_t, 4> encoded{};
  const utf8proc_ssize_t length = utf8proc_encode_char(static_cast<utf8proc_int32_t>(code), encoded.data());
  bytes.append(reinterpret_cast<const char*>(encoded.data()), length);
}

Utf8Word::Utf8Word(TextView word) {
  starts.reserve(word.size() + 1);
  starts.push_back(0);
  for (const Character& character : word) {
    append_utf8(bytes, character.code);
    starts.push_back(bytes.size());
  }
}

bool in_ranges(std::span<const CodeRange> ranges, char32_t code) {
  const auto range = std::partition_point(ranges.begin(), ranges.end(),
                                          [&](const CodeRange& candidate) { return candidate.last < code; });
  return range != ranges.end() && range->first <= code;
}

bool is_white_space(char32_t code) {
  return in_ranges(unicode_tables::white_space, code);
}

bool is_word_character(char32_t code) {
  // The joiners and the enclosed letters, which count though their category does not.
  static constexpr CodeRange others[] = {
      {0x200c, 0x200d}, {0x24b6, 0x24e9}, {0x1f130, 0x1f149}, {0x1f150, 0x1f169}, {0x1f170, 0x1f189}};
  const utf8proc_category_t category = utf8proc_category(static_cast<utf8proc_int32_t>(code));
  return (category >= UTF8PROC_CATEGORY_LU && category <= UTF8PROC_CATEGORY_NL) ||
         category == UTF8PROC_CATEGORY_PC || in_ranges(others, code) ||
         in_ranges(unicode_tables::recent_letters, code);
}

}  // namespace tercet
