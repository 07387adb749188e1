#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "models/tokenizer/tokenizer.h"
#include "tercet/client.h"

namespace tercet {

/// Which tokens form a word, and so take the label of its first.
enum class Words {
  none,    ///< Each token has its own label.
  marked,  ///< Those that the tokenizer marks, as with "##".
  spaced,  ///< Those with no space between them.
};

/// Merges BIO labels into entities as transformers' token-classification pipeline does. `tokens` came from
/// `text`, and `logits` is [tokens, labels], with any padding after that.
std::vector<sdk::Entity> find_entities(std::string_view text, std::span<const Token> tokens,
                                       std::span<const float> logits, std::span<const std::string> labels,
                                       Words words);

}  // namespace tercet
