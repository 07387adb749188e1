#pragma once

#include <nlohmann/json_fwd.hpp>

#include "models/tokenizer/tokenizer.h"

namespace tercet {

/// The Jinja text of a model's chat template, wherever the checkpoint kept it.
inline constexpr const char* chat_template_file = "chat_template.jinja";

/// The same for conversations with tools, where a model has a template of its own for those.
inline constexpr const char* tool_template_file = "additional_chat_templates/tool_use.jinja";

/// The text of a token such as "bos_token", or nothing if the files name none. Throws bad_input.
std::string named_token(const TokenizerFiles& files, const char* name);

/// The one tokenizer.json that a set of files amounts to. Older vocabulary files are converted, and
/// the settings and added tokens of the other files are applied as transformers applies them.
/// Throws bad_input, or a JSON error for a value of the wrong type.
nlohmann::json describe_tokenizer(const TokenizerFiles& files);

}  // namespace tercet
