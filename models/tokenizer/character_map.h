#pragma once

#include <cstddef>
#include <string_view>

#include "models/tokenizer/spec.h"

namespace tercet {

/// `tokenizers` looks up single characters, and whole grapheme clusters of at most this many bytes.
inline constexpr std::size_t max_map_key_bytes = 5;

/// The rules of SentencePiece's precompiled map that a text can reach: the shortest key that starts a cluster
/// wins. The trie is walked here alone, within fixed limits. Throws bad_input if it is malformed or too
/// large.
CharacterMap read_character_map(std::string_view base64);

}  // namespace tercet
