#include "models/tokenizer/text_stream.h"

#include "models/tokenizer/spellings.h"

namespace tercet {
namespace {

/// The length of the character that starts with `lead`, or 0 if none does.
std::size_t character_length(unsigned char lead) {
  if (lead < 0x80) return 1;
  if (lead < 0xc2 || lead > 0xf4) return 0;
  if (lead < 0xe0) return 2;
  return lead < 0xf0 ? 3 : 4;
}

/// The second byte rules out overlong forms, surrogates and code points beyond U+10FFFF.
bool continues(std::string_view start, unsigned char byte) {
  const int lowest = start == "\xe0" ? 0xa0 : start == "\xf0" ? 0x90 : 0x80;
  const int highest = start == "\xed" ? 0x9f : start == "\xf4" ? 0x8f : 0xbf;
  return byte >= lowest && byte <= highest;
}

}  // namespace

TextStream::TextStream(const Tokenizer& tokenizer, std::span<const std::int32_t> prompt)
    : spellings_(tokenizer.spellings()) {
  spellings_->require_support();
  for (const std::int32_t id : prompt) static_cast<void>(add(id));
}

std::string TextStream::add(std::int32_t id) {
  std::string text;
  if (!spellings_->has(id)) return text;
  for (const char byte : spellings_->spell(id, !started_)) {
    if (!held_.empty() && !continues(held_, byte)) text += finish();
    held_ += byte;
    const std::size_t length = character_length(held_.front());
    if (length == 0) {
      text += finish();
    } else if (length == held_.size()) {
      text += held_;
      held_.clear();
    }
  }
  started_ = true;
  return text;
}

std::string TextStream::finish() {
  // As in `tokenizers`: a mark for each byte token, but one for a broken character of a byte-level
  // vocabulary.
  const std::size_t marks = spellings_->has_byte_tokens() || held_.empty() ? held_.size() : 1;
  held_.clear();
  std::string text;
  for (std::size_t i = 0; i < marks; ++i) text += "\ufffd";
  return text;
}

}  // namespace tercet
