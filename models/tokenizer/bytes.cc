#include "models/tokenizer/bytes.h"

#include <algorithm>
#include <charconv>

#include "models/tokenizer/unicode.h"

namespace tercet {

std::optional<std::string> from_byte_alphabet(std::string_view token) {
  if (!is_utf8(token)) return std::nullopt;
  std::string bytes;
  for (const Character& character : decode_utf8(token, "a token")) {
    const auto* found = std::ranges::find(byte_alphabet, character.code);
    if (found == byte_alphabet.end()) return std::nullopt;
    bytes.push_back(static_cast<char>(found - byte_alphabet.begin()));
  }
  return bytes;
}

std::string byte_token(std::uint8_t byte) {
  constexpr std::string_view digits = "0123456789ABCDEF";
  return {'<', '0', 'x', digits[byte >> 4], digits[byte & 15], '>'};
}

std::optional<char> from_byte_token(std::string_view token) {
  if (token.size() != 6 || !token.starts_with("<0x") || !token.ends_with('>')) return std::nullopt;
  std::uint8_t byte = 0;
  if (std::from_chars(&token[3], &token[5], byte, 16).ptr != &token[5]) return std::nullopt;
  return static_cast<char>(byte);
}

}  // namespace tercet
