#pragma once

#include <span>

#include "models/tokenizer/spec.h"
#include "models/tokenizer/unicode.h"

namespace tercet {

/// Where a character map removes the start of a text, `tokenizers` moves all later origins back by as much.
enum class Origins { as_in_tokenizers, exact };

/// Applies `steps` in order. Every character of the result keeps an origin in the caller's text.
Text normalize(TextView text, std::span<const NormalizerStep> steps,
               Origins origins = Origins::as_in_tokenizers);

/// The bytes of a character, or of its NFKC form if that is longer.
std::size_t compatible_size(char32_t code);

}  // namespace tercet
