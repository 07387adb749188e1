#pragma once

#include "tools/command/json.h"

namespace tercet::gateway {

inline constexpr const char* kJsonType = "application/json";

inline std::string to_text(const Json& value) {
  std::string line = json_line(value);
  line.pop_back();
  return line;
}

}  // namespace tercet::gateway
