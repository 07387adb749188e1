#pragma once

#include <exception>
#include <string_view>

namespace tercet {

/// Ends every refusal for overload. Only an error's kind and text pass from party to party, so these words
/// are how a client tells overload from a fault that it should wait out.
inline constexpr const char* kTryLater = "Try again later";

inline bool says_try_later(const std::exception& error) {
  return std::string_view(error.what()).find(kTryLater) != std::string_view::npos;
}

}  // namespace tercet
