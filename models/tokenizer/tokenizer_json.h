#pragma once

#include "models/tokenizer/spec.h"
#include "models/tokenizer/tokenizer.h"

namespace tercet {

/// Reads a Hugging Face tokenizer. Throws bad_input for a malformed file or a part that is not supported.
TokenizerSpec read_tokenizer_spec(const TokenizerFiles& files);

}  // namespace tercet
