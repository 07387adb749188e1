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

/// The one kind that goes with each reason. It is `internal` for `none`, and for a number that is no reason.
constexpr ErrorKind kind_of(Reason reason) {
  switch (reason) {
    case Reason::overloaded:
      return ErrorKind::unavailable;
    case Reason::too_long:
    case Reason::other_model:
      return ErrorKind::bad_input;
    case Reason::missing_role:
    case Reason::untrusted:
    case Reason::wire_version:
    case Reason::no_model:
    case Reason::other_sharing:
      return ErrorKind::refused;
    case Reason::none:
      break;
  }
  return ErrorKind::internal;
}

template <class... Parts>
[[noreturn]] void fail(Reason reason, const Parts&... parts) {
  throw Error(kind_of(reason), concat(parts...), reason);
}

/// An error of the same kind and reason as `like`, in other words.
template <class... Parts>
Error reworded(const Error& like, const Parts&... parts) {
  return {like.kind(), concat(parts...), like.reason()};
}

template <class... Parts>
[[noreturn]] void fail(const Error& like, const Parts&... parts) {
  throw reworded(like, parts...);
}

inline Reason reason_of(const std::exception& error) {
  const auto* known = dynamic_cast<const Error*>(&error);
  return known != nullptr ? known->reason() : Reason::none;
}

/// Checks something that only a fault in Tercet could break.
template <class... Parts>
void ensure(bool condition, const Parts&... parts) {
  if (!condition) fail(ErrorKind::internal, parts...);
}

}  // namespace tercet
