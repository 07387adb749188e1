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
  explicit Pattern(const std::string& expression);

  /// Every match, and every stretch between matches, in order. Safe to call from several threads.
  [[nodiscard]] std::vector<TextView> split(TextView text) const;

 private:
  std::unique_ptr<pcre2_real_code_8, void (*)(pcre2_real_code_8*)> code_;
};

/// `ranges` as they are written between the brackets of a character class.
std::string class_members(std::span<const CodeRange> ranges);

}  // namespace tercet
