#pragma once

// What the readers of a tokenizer's JSON files share.

#include <cstdint>
#include <nlohmann/json_fwd.hpp>
#include <string>
#include <utility>
#include <vector>

#include "models/tokenizer/spec.h"

namespace tercet {

/// Throws bad_input that names the kind of part, the one found and those supported.
[[noreturn]] void unsupported(const char* part, const std::string& name, const char* supported);

/// An id or a length. These all throw bad_input, or a JSON error for a value of the wrong type.
std::int32_t read_index(const nlohmann::json& value);
std::vector<std::pair<std::string, std::string>> read_merges(const nlohmann::json& merges);

/// The parts of tokenizer.json that work on text.
std::vector<NormalizerStep> read_normalizer(const nlohmann::json& part);
std::vector<PreTokenizerStep> read_pre_tokenizer(const nlohmann::json& part);

/// Never throws: an encoder has no use for its decoder, so a refusal waits until one is needed.
DecoderSpec read_decoder(const nlohmann::json& part);

}  // namespace tercet
