#pragma once

#include "models/tokenizer/spec.h"

namespace tercet {

/// Returns `spec` if a word can change only its own tokens, and gives at most one for each byte. Otherwise
/// throws bad_input, naming the part: its owner could show a party through the padded length that a text has
/// some word. docs/security.md says exactly what holds, and why.
TokenizerSpec require_locality(TokenizerSpec spec);

}  // namespace tercet
