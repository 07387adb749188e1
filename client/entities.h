#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "models/tokenizer/tokenizer.h"
#include "tercet/client.h"

namespace tercet {

/// Merges BIO labels into entities as transformers' token-classification pipeline does. `tokens` came from
/// `text`, and `logits` is [tokens, labels], with any padding after that.
std::vector<sdk::Entity> find_entities(std::string_view text, std::span<const Token> tokens,
                                       std::span<const float> logits, std::span<const std::string> labels,
                                       sdk::Aggregation aggregation);

}  // namespace tercet
