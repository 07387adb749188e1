#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <string_view>

#include "core/error.h"

namespace tercet {

/// Without ASCII white space at either end.
inline std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\n\r\f\v";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

/// Whether a byte of UTF-8 is the first of its character.
constexpr bool starts_character(char byte) {
  return (byte & 0xC0) != 0x80;
}

/// The `name` of each item, with commas between them.
template <class Items, class Name = std::identity>
std::string comma_list(const Items& items, Name name = {}) {
  std::string list;
  for (const char* comma = ""; const auto& item : items) {
    list += concat(comma, std::invoke(name, item));
    comma = ", ";
  }
  return list;
}

}  // namespace tercet
