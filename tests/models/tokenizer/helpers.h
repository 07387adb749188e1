#pragma once

#include <gtest/gtest.h>

#include <cstdint>
#include <string>
#include <vector>

#include "models/tokenizer/text_stream.h"
#include "models/tokenizer/tokenizer.h"
#include "models/tokenizer/unicode.h"
#include "tests/support/errors.h"

namespace tercet::test {

inline auto refused(const std::string& text) {
  return fails_with(ErrorKind::bad_input, text);
}

inline std::vector<std::int32_t> ids_of(const Tokenizer& tokenizer, std::string_view text,
                                        bool special = true) {
  std::vector<std::int32_t> ids;
  for (const Token& token : tokenizer.encode(text, std::nullopt, {.special = special}))
    ids.push_back(token.id);
  return ids;
}

/// The streamed text. Every piece of it must be whole characters.
inline std::string decoded(const Tokenizer& tokenizer, const std::vector<std::int32_t>& ids,
                           const std::vector<std::int32_t>& prompt = {}) {
  TextStream stream(tokenizer, prompt);
  std::string text;
  for (const std::int32_t id : ids) {
    const std::string piece = stream.add(id);
    EXPECT_TRUE(is_utf8(piece)) << id;
    text += piece;
  }
  return text + stream.finish();
}

inline std::vector<std::string> split_text(std::string text, const std::string& separator) {
  text += separator;
  std::vector<std::string> parts;
  for (std::size_t at = 0; at < text.size(); at += parts.back().size() + separator.size()) {
    parts.push_back(text.substr(at, text.find(separator, at) - at));
  }
  return parts;
}

/// Runs on which a tokenizer could take quadratic time or exhaust its stack.
inline std::vector<std::string> long_words() {
  std::string repeated;
  for (int i = 0; i < 43691; ++i) repeated += "the";
  return {std::string(131072, 'a'), repeated, std::string(131072, ' ') + "x", std::string(131072, '7')};
}

}  // namespace tercet::test
