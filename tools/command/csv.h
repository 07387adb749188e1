#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tercet {

/// A quoted cell that no spreadsheet takes for a formula: an apostrophe goes before a leading =, +, - or @.
/// That holds after a semicolon, a tab or a line break too, at which a spreadsheet that expects another
/// separator splits the text whatever its quotes. Other control characters are spelled as escapes.
std::string csv_text(std::string_view text);

/// The shortest digits that give the same float.
std::string csv_number(double value);

/// Of cells that are ready, or need no quotes.
std::string csv_line(const std::vector<std::string>& cells);

}  // namespace tercet
