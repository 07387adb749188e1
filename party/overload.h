#pragma once

namespace tercet {

/// Ends every refusal for overload. Only an error's kind and text pass from party to party, so these words
/// are how a client tells overload from a fault that it should wait out.
inline constexpr const char* kTryLater = "Try again later";

}  // namespace tercet
