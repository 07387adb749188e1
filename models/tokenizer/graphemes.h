#pragma once

#include <cstddef>

#include "models/tokenizer/unicode.h"

namespace tercet {

/// The characters in the first extended grapheme cluster of `text`, which is not empty, in time linear in
/// their number. The two halves of a flag are not joined: each is too long to share a lookup in a map.
std::size_t cluster_length(TextView text);

/// Whether a character draws the next into its cluster, even a space.
bool joins_next(char32_t code);

}  // namespace tercet
