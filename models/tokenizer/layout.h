#pragma once

#include <optional>
#include <vector>

#include "models/tokenizer/spec.h"
#include "models/tokenizer/tokenizer.h"

namespace tercet {

/// Puts each text between these tokens.
TemplateSpec template_between(std::optional<std::int32_t> before, std::optional<std::int32_t> after);

/// Throws bad_input unless each of the two templates has each of its texts exactly once.
void check_template(const TemplateSpec& spec);

/// Truncates one text or a pair, and lays the tokens out by the template with their type ids.
std::vector<Token> lay_out(const TemplateSpec& spec, std::vector<Token> first,
                           std::optional<std::vector<Token>> second, const EncodeOptions& options);

}  // namespace tercet
