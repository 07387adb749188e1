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

/// The template's own words, and which text it puts where. It has no say in this through the real texts.
std::string outline_of(const ChatRendering& placeholders);

/// How many bytes of the template's own words at the end of one outline a later one lacks. Nothing if it
/// differs before those, so that the template does not only append.
std::optional<std::size_t> rewritten_end(std::string_view earlier, std::string_view later);

/// `how` says what the template did with the real texts.
[[noreturn]] void refuse_dependence(const std::string& how);

}  // namespace tercet
