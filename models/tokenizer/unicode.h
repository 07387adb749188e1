#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tercet {

/// A code point, and the position of the one in the caller's text that it came from.
struct Character {
  char32_t code = 0;
  std::uint32_t origin = 0;
};

using Text = std::vector<Character>;
using TextView = std::span<const Character>;

/// Throws bad_input, naming `place` and a byte's position but none of the text, unless it is UTF-8.
Text decode_utf8(std::string_view bytes, std::string_view place);
bool is_utf8(std::string_view bytes);
void append_utf8(std::string& bytes, char32_t code);

/// A word as UTF-8. Character i is the bytes from starts[i] to starts[i + 1].
struct Utf8Word {
  explicit Utf8Word(TextView word);

  [[nodiscard]] std::string_view slice(std::size_t begin, std::size_t end) const {
    return std::string_view(bytes).substr(starts[begin], starts[end] - starts[begin]);
  }

  std::string bytes;
  std::vector<std::size_t> starts;
};

struct CodeRange {
  char32_t first;
  char32_t last;
};

struct CasePair {
  char32_t upper;
  char32_t lower;
};

/// `ranges` is sorted.
bool in_ranges(std::span<const CodeRange> ranges, char32_t code);
bool is_white_space(char32_t code);

/// What `\w` matches.
bool is_word_character(char32_t code);

}  // namespace tercet
