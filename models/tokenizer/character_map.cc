// A map is the size of a trie in bytes, the trie as a double array of 32-bit units, and the replacements,
// each ended by a zero. All numbers are little-endian.

#include "models/tokenizer/character_map.h"

#include "core/error.h"
#include "models/tokenizer/unicode.h"

namespace tercet {
namespace {

// Nodes can be shared or form cycles, so the file's size bounds nothing. XLM-RoBERTa's map has about 6,300
// paths, and replacements of up to 33 bytes.
constexpr std::size_t max_paths = 1 << 16;
constexpr std::size_t max_replacement_bytes = 64;

template <class... Parts>
[[noreturn]] void malformed(const Parts&... parts) {
  fail(ErrorKind::bad_input, "the tokenizer's precompiled_charsmap is malformed: ", parts...,
       ". Download or save the tokenizer again.");
}

std::string decode_base64(std::string_view text) {
  constexpr std::string_view digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
  std::string bytes;
  std::uint32_t pending = 0;
  int bits = 0;
  for (const char digit : text.substr(0, text.find_last_not_of('=') + 1)) {
    const std::size_t value = digits.find(digit);
    if (value == std::string_view::npos) malformed("it is not Base64");
    pending = pending << 6 | static_cast<std::uint32_t>(value);
    bits += 6;
    if (bits < 8) continue;
    bits -= 8;
    bytes.push_back(static_cast<char>(pending >> bits));
  }
  return bytes;
}

std::uint32_t number_at(std::string_view bytes, std::size_t index) {
  if (index >= bytes.size() / 4) malformed("it is cut off, or points outside itself");
  std::uint32_t value = 0;
  for (std::size_t byte = 4; byte-- > 0;)
    value = value << 8 | static_cast<unsigned char>(bytes[4 * index + byte]);
  return value;
}

std::u32string codes_of(std::string_view bytes) {
  if (!is_utf8(bytes)) malformed("a rule is not whole characters of UTF-8");
  std::u32string codes;
  for (const Character& character : decode_utf8(bytes, "a rule")) codes.push_back(character.code);
  return codes;
}

struct Unit {
  static constexpr std::uint32_t value_flag = 1U << 31;

  [[nodiscard]] bool has_label(std::uint32_t byte) const { return (bits & (value_flag | 0xff)) == byte; }
  [[nodiscard]] bool ends_key() const { return (bits & 0x100) != 0; }
  [[nodiscard]] std::uint32_t offset() const { return bits >> 10 << ((bits & 0x200) != 0 ? 8 : 0); }
  [[nodiscard]] std::uint32_t value() const { return bits & ~value_flag; }

  std::uint32_t bits;
};

class Reader {
 public:
  explicit Reader(std::string_view bytes) {
    const std::size_t size = number_at(bytes, 0);
    bytes.remove_prefix(4);
    if (size > bytes.size() || size % 4 != 0) malformed("its trie has the wrong size");
    trie_ = bytes.substr(0, size);
    replacements_ = bytes.substr(size);
  }

  CharacterMap read() && {
    visit(unit(0).offset(), "");
    return std::move(rules_);
  }

 private:
  [[nodiscard]] Unit unit(std::uint32_t index) const { return {number_at(trie_, index)}; }

  [[nodiscard]] std::string_view replacement(std::size_t start) const {
    if (start >= replacements_.size()) malformed("a replacement lies outside it");
    const std::string_view rest = replacements_.substr(start, max_replacement_bytes + 1);
    const std::size_t end = rest.find('\0');
    if (end == std::string_view::npos)
      malformed("a replacement does not end within ", max_replacement_bytes, " bytes");
    return rest.substr(0, end);
  }

  /// The child for a byte lies at `base ^ byte`, and the value of a key at its own base.
  void visit(std::uint32_t base, const std::string& prefix) {
    for (std::uint32_t byte = 1; byte < 256; ++byte) {
      const Unit child = unit(base ^ byte);
      if (!child.has_label(byte)) continue;
      if (++paths_ > max_paths) malformed("its trie has more than ", max_paths, " paths");
      const std::string key = prefix + static_cast<char>(byte);
      const std::uint32_t next = base ^ byte ^ child.offset();
      if (child.ends_key()) {
        rules_.emplace(codes_of(key), codes_of(replacement(unit(next).value())));
      } else if (key.size() < max_map_key_bytes) {
        visit(next, key);
      }
    }
  }

  std::string_view trie_;
  std::string_view replacements_;
  std::size_t paths_ = 0;
  CharacterMap rules_;
};

}  // namespace

CharacterMap read_character_map(std::string_view base64) {
  const std::string bytes = decode_base64(base64);
  return Reader(bytes).read();
}

}  // namespace tercet
