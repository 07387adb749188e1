#pragma once

#include "client/encode/pipeline.h"

namespace tercet::sdk {

/// The request that continues `text`. Throws bad_input if the model cannot take it.
Prompt to_prompt(const Pipeline& model, const std::string& text, const GenerateOptions& options);

/// Model::generate_each(), but each reply goes to `sink` as soon as it is complete. With `awaits_padding`, it
/// returns once the parties are done, and counts all that they sent.
Cost generate_unordered(const Pipeline& model, const std::vector<Record>& prompts,
                        const Sink<Generation>& sink, const GenerateOptions& options, bool awaits_padding);

}  // namespace tercet::sdk
