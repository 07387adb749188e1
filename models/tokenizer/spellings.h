#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>

#include "models/tokenizer/spec.h"

namespace tercet {

/// The bytes that each token stands for. They need not be whole characters.
class Spellings {
 public:
  explicit Spellings(const TokenizerSpec& spec);

  /// Throws bad_input, naming the part, if the tokenizer's decoder is not supported.
  void require_support() const;

  /// Whether `id` is a token, and not a special one.
  [[nodiscard]] bool has(std::int32_t id) const { return tokens_.contains(id); }

  /// The `first` token of a text loses the space that the tokenizer put before it.
  [[nodiscard]] std::string spell(std::int32_t id, bool first) const;

  [[nodiscard]] bool has_byte_tokens() const { return decoder_.byte_tokens; }

 private:
  DecoderSpec decoder_;
  std::unordered_map<std::int32_t, std::string> tokens_;
};

}  // namespace tercet
