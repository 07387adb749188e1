#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "models/tokenizer/tokenizer.h"

namespace tercet {

/// Turns generated tokens into text as they come. Every piece is whole UTF-8: the start of a character is
/// held back until its end arrives, and bytes that form none become U+FFFD. Special tokens, and ids that the
/// tokenizer lacks, give no text.
class TextStream {
 public:
  /// The text continues `prompt`, which decides whether its first space is the tokenizer's own. Throws
  /// bad_input for a tokenizer whose decoder is not supported.
  TextStream(const Tokenizer& tokenizer, std::span<const std::int32_t> prompt);

  [[nodiscard]] std::string add(std::int32_t id);

  /// What is still held back.
  [[nodiscard]] std::string finish();

 private:
  std::shared_ptr<const Spellings> spellings_;
  bool started_ = false;
  std::string held_;  ///< The start of a character.
};

}  // namespace tercet
