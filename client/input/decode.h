#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace tercet {

using Warn = std::function<void(const std::string&)>;

/// The content of the file `name` as UTF-8 without a byte-order mark. An empty `encoding` recognises UTF-8,
/// UTF-16 and UTF-32, and takes anything else for Windows-1252, with a warning.
std::string decode_text(std::string_view bytes, const std::string& name, const std::string& encoding,
                        const Warn& warn);

}  // namespace tercet
