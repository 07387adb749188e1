#pragma once

// Keeps a chat template from showing a party what a message says. docs/generation.md has the argument.

#include "models/tokenizer/chat_markers.h"
#include "models/tokenizer/chat_rendering.h"

namespace tercet {

/// The tokens of a prompt from which nothing has been dropped, with a little to spare. The template has a
/// say in it only through its rendering on placeholders. Throws bad_input if that repeats a text too often.
std::size_t count_tokens(const ChatRendering& placeholders, const ChatMarkers& markers);

/// Throws bad_input unless the template did to the real texts what it did to the placeholders, or dropped
/// more.
void compare_renderings(const ChatRendering& real, const ChatRendering& placeholders);

/// `how` says what the template did with the real texts.
[[noreturn]] void refuse_dependence(const std::string& how);

}  // namespace tercet
