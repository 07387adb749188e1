#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include "models/tokenizer/unicode.h"

struct pcre2_real_code_8;

namespace tercet {

/// A regular expression that cuts text into words.
class Pattern {
 public:
  /// `expression` is written for the `tokenizers` package. Throws bad_input if it is malformed, or has syntax
  /// that means something else to PCRE2.
  explicit Pattern(const std::string& expression);

  /// Every match, and every stretch between matches, in order. Safe to call from several threads.
  [[nodiscard]] std::vector<TextView> split(TextView text) const;

  /// Whether it matches in a text of that one character.
  [[nodiscard]] bool matches(char32_t code) const;

 private:
  std::unique_ptr<pcre2_real_code_8, void (*)(pcre2_real_code_8*)> code_;
};

/// How published tokenizers cut text before they spell its bytes.
inline constexpr const char* gpt2_pattern =
    R"('(?:[stmd]|re|ve|ll)| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+)";
inline constexpr const char* llama3_pattern =
    R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3})"
    R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";
inline constexpr const char* qwen2_pattern = R"((?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N})"
                                             R"(| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+)";

/// A digit to the Digits pre-tokenizer, which knows a later Unicode than the package's patterns do.
inline constexpr const char* digit_pattern = R"([\p{N}\x{11de0}-\x{11de9}\x{16ff4}-\x{16ff6}])";

}  // namespace tercet
