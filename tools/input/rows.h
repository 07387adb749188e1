#pragma once

// The rows and cells of a table's text, which has LF line ends.

#include <cstddef>
#include <limits>
#include <string>
#include <string_view>
#include <vector>

namespace tercet {

/// A table of one column has no separator, so a comma in it is text.
inline constexpr char kNoSeparator = '\n';

struct Dialect {
  char separator = ',';
  bool quotes_hold_separators = true;
  bool quotes_hold_line_ends = true;
};

struct Row {
  std::string_view source;         ///< As it stands in the text, without its line end.
  std::vector<std::string> cells;  ///< The first ones, without their quotes.
  std::size_t size = 0;            ///< These three count all its cells,
  std::size_t filled = 0;          ///< those that are not blank,
  std::size_t used = 0;            ///< and those up to the last that is not.
  bool has_loose_quote = false;    ///< One that does not enclose a cell, and so is an ordinary character.
};

/// Takes a row off the front of `text`, and keeps at most `most_cells` of it.
Row take_row(std::string_view& text, Dialect dialect,
             std::size_t most_cells = std::numeric_limits<std::size_t>::max());

}  // namespace tercet
