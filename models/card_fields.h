#pragma once

// How a card's JSON writes enumerations and sizes.

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/text.h"

namespace tercet::card_fields {

// In the order of each enumeration.
inline constexpr std::array<std::string_view, 5> kTasks = {"embed", "classify", "tag", "generate", "score"};
inline constexpr std::array<std::string_view, 5> kActivations = {"gelu", "gelu_tanh", "silu", "relu", "tanh"};
inline constexpr std::array<std::string_view, 2> kPoolings = {"first", "mean"};
inline constexpr std::array<std::string_view, 3> kScorings = {"softmax", "sigmoid", "identity"};
inline constexpr std::array<std::string_view, 2> kPairs = {"adjacent", "halves"};

template <class Enum, std::size_t Count>
std::string_view name_of(const std::array<std::string_view, Count>& names, Enum value) {
  return names.at(static_cast<std::size_t>(value));
}

template <class Enum, std::size_t Count>
Enum parse(const std::array<std::string_view, Count>& names, std::string_view name, std::string_view what) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) {
    fail(ErrorKind::bad_input, "unknown ", what, " \"", name, "\" (known: ", comma_list(names), ")");
  }
  return static_cast<Enum>(found - names.begin());
}

template <class Enum, std::size_t Count>
Enum parse_field(const std::array<std::string_view, Count>& names, const nlohmann::json& object,
                 const char* key) {
  return parse<Enum>(names, object.at(key).get<std::string>(), key);
}

inline int whole_number(const nlohmann::json& value, const char* key, int least, int most) {
  if (!value.is_number_integer() || value < least || value > most) {
    fail(ErrorKind::bad_input, "the model card's ", key, " must be a whole number from ", least, " to ",
         most);
  }
  return value.get<int>();
}

inline int bounded(const nlohmann::json& object, const char* key, int least, int most) {
  return whole_number(object.at(key), key, least, most);
}

}  // namespace tercet::card_fields
