#pragma once

#include <optional>
#include <span>
#include <string>

#include "models/card.h"
#include "models/tokenizer/tokenizer.h"

namespace tercet {

/// What goes before each text of a request to a sentence model. It may be empty.
struct TextPrompt {
  std::string text;
  int pooled_from = 0;        ///< For TokenBatch. It follows from the prompt alone.
  std::ptrdiff_t tokens = 0;  ///< Of the prompt alone, without the tokenizer's fixed ones.

  /// The prompt, then `record`. Throws bad_input if the owner has made the number of tokens in the prompt
  /// depend on the record's first word.
  [[nodiscard]] std::string before(std::string_view record, const Tokenizer& tokenizer) const;

  /// Makes the prompt's tokens part of no word, so that each window of a long record repeats them.
  void mark(std::span<Token> record) const;
};

/// Without a name, the model's usual prompt. Throws bad_input, listing the names, for an unknown one.
TextPrompt named_prompt(const ModelCard& card, const Tokenizer& tokenizer,
                        const std::optional<std::string>& name = std::nullopt);

/// For the two sides of a search. Empty if the model has no prompt for that side.
TextPrompt query_prompt(const ModelCard& card, const Tokenizer& tokenizer);
TextPrompt document_prompt(const ModelCard& card, const Tokenizer& tokenizer);

}  // namespace tercet
