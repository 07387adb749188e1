#pragma once

#include "tools/input/records.h"

namespace tercet {

/// Whether the first line that is not blank is a JSON object.
bool looks_like_json_lines(std::string_view text);

/// A record for each line's object, or for each object of a file that is one JSON array.
std::vector<InputRecord> parse_json_lines(std::string_view text, const std::string& name,
                                          const InputOptions& options);

}  // namespace tercet
