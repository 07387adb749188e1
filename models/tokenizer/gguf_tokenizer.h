#pragma once

#include <cstdint>

#include "models/tokenizer/spec.h"
#include "models/tokenizer/tokenizer.h"

namespace tercet {

class Gguf;

/// A GGUF file's `tokenizer.ggml.*` settings as versioned JSON. A token that is not UTF-8 is a list of bytes.
inline constexpr const char* gguf_tokenizer_file = "gguf_tokenizer.json";

/// Version 2 adds "options". A tokenizer that needs none is stored in version 1.
inline constexpr int gguf_tokenizer_version = 2;

enum class GgufTokenType : std::int32_t { normal = 1, unknown, control, user_defined, unused, byte };

/// That file, the chat templates, and a tokenizer_config.json that names the start and end tokens.
TokenizerFiles read_gguf_tokenizer(const Gguf& file);

/// Throws bad_input for malformed files, or a kind of tokenizer that is not supported.
TokenizerSpec read_gguf_spec(const TokenizerFiles& files);

}  // namespace tercet
