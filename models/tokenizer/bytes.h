#pragma once

// The two ways in which vocabularies spell raw bytes.

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tercet {

/// GPT-2's alphabet: a visible Latin-1 byte is itself, and the others take U+0100 onwards.
inline constexpr std::array<char32_t, 256> byte_alphabet = [] {
  std::array<char32_t, 256> alphabet{};
  char32_t next = 0x100;
  for (char32_t byte = 0; byte < alphabet.size(); ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    alphabet[byte] = visible ? byte : next++;
  }
  return alphabet;
}();

/// The bytes that `token` spells, if it is written in that alphabet.
std::optional<std::string> from_byte_alphabet(std::string_view token);

/// SentencePiece's token for a byte, such as <0x0A>, and the reverse.
std::string byte_token(std::uint8_t byte);
std::optional<char> from_byte_token(std::string_view token);

}  // namespace tercet
