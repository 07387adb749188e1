#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace tercet {

/// UTF-8 never has this byte, so it can stand for one that could not be decoded.
inline constexpr char kBadByte = '\xFF';

struct DecodeOptions {
  std::string encoding{};        ///< Of bytes that have no byte-order mark. By default UTF-8.
  bool marks_bad_bytes = false;  ///< With kBadByte, instead of throwing.
  std::size_t first_line = 1;    ///< For an error, where the bytes are a part of their file.
};

/// The content of the file `name` as UTF-8 without a byte-order mark. Throws bad_input, naming the line, for
/// a byte that is no text in its encoding. A zero character counts as one.
std::string decode_text(std::string_view bytes, const std::string& name, const DecodeOptions& options = {});

inline bool has_bad_byte(std::string_view text) {
  return text.find(kBadByte) != std::string_view::npos;
}

/// Throws bad_input, saying that `place` has one.
[[noreturn]] void refuse_bad_byte(std::string_view place);

}  // namespace tercet
