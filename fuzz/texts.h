#pragma once

#include "fuzz/target.h"
#include "models/tokenizer/tokenizer.h"

namespace tercet::fuzz {

/// Builds the tokenizer, and gives it each part "text" in every way that a command can.
void tokenize_texts(const TokenizerFiles& files, const Input& input);

/// A part "text" with several scripts, kinds of space and special tokens.
Part awkward_text();

}  // namespace tercet::fuzz
