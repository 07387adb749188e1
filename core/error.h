#pragma once

#include <sstream>
#include <string>

#include "tercet/error.h"

namespace tercet {

/// Joins anything printable into one string.
template <class... Parts>
std::string concat(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

template <class... Parts>
[[noreturn]] void fail(ErrorKind kind, const Parts&... parts) {
  throw Error(kind, concat(parts...));
}

/// Checks something that only a fault in Tercet could break.
template <class... Parts>
void ensure(bool condition, const Parts&... parts) {
  if (!condition) fail(ErrorKind::internal, parts...);
}

}  // namespace tercet
