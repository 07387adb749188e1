#include "models/tokenizer/pre_tokenizer.h"

#include <array>

#include "core/error.h"
#include "models/tokenizer/pattern.h"
#include "models/tokenizer/unicode_tables.h"

namespace tercet {
namespace {

class WholeText final : public PreTokenizer {
 public:
  void split(TextView text, const TakeWord& take) const override { take(text); }
};

/// Drops white space, and makes each punctuation mark a word.
class BertWords final : public PreTokenizer {
 public:
  void split(TextView text, const TakeWord& take) const override {
    std::size_t begin = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
      const bool punctuation = in_ranges(unicode_tables::punctuation, text[at].code);
      if (!punctuation && !is_white_space(text[at].code)) continue;
      if (begin < at) take(text.subspan(begin, at - begin));
      if (punctuation) take(text.subspan(at, 1));
      begin = at + 1;
    }
    if (begin < text.size()) take(text.subspan(begin));
  }
};

/// GPT-2's alphabet: a visible Latin-1 byte is itself, and the others take U+0100 onwards.
constexpr std::array<char32_t, 256> byte_alphabet = [] {
  std::array<char32_t, 256> alphabet{};
  char32_t next = 0x100;
  for (char32_t byte = 0; byte < alphabet.size(); ++byte) {
    const bool visible = (byte > 0x20 && byte < 0x7f) || (byte > 0xa0 && byte != 0xad);
    alphabet[byte] = visible ? byte : next++;
  }
  return alphabet;
}();
static_assert(byte_alphabet[' '] == byte_level_space);

/// GPT-2's pattern, with the classes that `tokenizers` gives it rather than PCRE2's older ones.
std::string gpt2_pattern() {
  const std::string letter = "\\p{L}" + class_members(unicode_tables::recent_letters);
  const std::string number = "\\p{N}" + class_members(unicode_tables::recent_numbers);
  const std::string space = class_members(unicode_tables::white_space);
  return concat("'(?:[stmd]|re|ve|ll)| ?[", letter, "]+| ?[", number, "]+| ?[^", space, letter, number,
                "]+|[", space, "]+(?![^", space, "])|[", space, "]+");
}

/// Spells each word's UTF-8 bytes in the byte alphabet.
class ByteLevel final : public PreTokenizer {
 public:
  explicit ByteLevel(const ByteLevelSpec& spec) : spec_(spec), pattern_(gpt2_pattern()) {}

  void split(TextView text, const TakeWord& take) const override {
    Text prefixed;
    if (spec_.add_prefix_space && text.front().code != U' ') {
      prefixed.push_back({U' ', text.front().origin});
      prefixed.insert(prefixed.end(), text.begin(), text.end());
      text = prefixed;
    }
    Text spelled;
    for (const TextView word : spec_.split ? pattern_.split(text) : std::vector{text}) {
      spelled.clear();
      for (const Character& character : word) {
        std::string bytes;
        append_utf8(bytes, character.code);
        for (const unsigned char byte : bytes) spelled.push_back({byte_alphabet[byte], character.origin});
      }
      take(spelled);
    }
  }

 private:
  ByteLevelSpec spec_;
  Pattern pattern_;
};

}  // namespace

std::unique_ptr<PreTokenizer> make_pre_tokenizer(const PreTokenizerSpec& spec) {
  if (const auto* byte_level = std::get_if<ByteLevelSpec>(&spec))
    return std::make_unique<ByteLevel>(*byte_level);
  if (std::holds_alternative<BertWordsSpec>(spec)) return std::make_unique<BertWords>();
  return std::make_unique<WholeText>();
}

}  // namespace tercet
