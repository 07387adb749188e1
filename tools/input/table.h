#pragma once

#include "tools/input/records.h"

namespace tercet {

// `text` has LF line ends. Its cells may be separated by commas, semicolons, tabs or bars.

/// Whether `text` starts with a header of several columns, `column` among them, and all rows are that wide.
bool looks_like_table(std::string_view text, std::string_view column);

/// A record for each row below the header that is not blank.
std::vector<InputRecord> parse_table(std::string_view text, const std::string& name,
                                     const InputOptions& options, const Warn& warn);

}  // namespace tercet
