#pragma once

// What reading a folder's tokenizer files and describing them have in common.

#include <array>
#include <nlohmann/json.hpp>

#include "models/checked_json.h"
#include "models/tokenizer/tokenizer.h"

namespace tercet {

inline constexpr const char* tokenizer_config_file = "tokenizer_config.json";
inline constexpr std::array token_lists = {"additional_special_tokens", "extra_special_tokens"};

/// Whether a setting is one such as "bos_token".
inline bool names_a_token(const std::string& name, const nlohmann::json& value) {
  return name.ends_with("_token") && !value.is_boolean();
}

/// A token is written as its text, or as an object with its text and options.
inline std::string content_of(const nlohmann::json& token) {
  return (token.is_object() ? token.at("content") : token).get<std::string>();
}

/// An empty object for a file that is not there.
inline nlohmann::json parse_object(const TokenizerFiles& files, const std::string& name) {
  const auto file = files.find(name);
  if (file == files.end()) return nlohmann::json::object();
  nlohmann::json object = parse_checked_json(file->second, name);
  if (!object.is_object()) fail(ErrorKind::bad_input, name, " is malformed: it is not a JSON object.");
  return object;
}

}  // namespace tercet
