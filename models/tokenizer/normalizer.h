#pragma once

#include <span>

#include "models/tokenizer/spec.h"
#include "models/tokenizer/unicode.h"

namespace tercet {

/// Applies `steps` in order. Every character of the result keeps an origin in the caller's text.
Text normalize(TextView text, std::span<const NormalizerStep> steps);

}  // namespace tercet
