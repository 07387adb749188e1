#pragma once

#include <nlohmann/json_fwd.hpp>

#include "models/tokenizer/tokenizer.h"

namespace tercet {

/// The one tokenizer.json that a set of files amounts to. Older vocabulary files are converted, and
/// the settings and added tokens of the other files are applied as transformers applies them.
/// Throws bad_input, or a JSON error for a value of the wrong type.
nlohmann::json describe_tokenizer(const TokenizerFiles& files);

}  // namespace tercet
