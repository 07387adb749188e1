#pragma once

#include <vector>

#include "tools/input/rows.h"

namespace tercet {

/// Tells a note of several lines from rows that two stray quotes have joined into one cell. A line looks like
/// a row if it has a cell for each of the other columns, of a kind and a length like theirs.
class JoinedRows {
 public:
  /// `body` is the text below the header.
  JoinedRows(const Row& header, std::string_view body, Dialect dialect);

  /// For a row of several lines: whether enough of them look like rows.
  [[nodiscard]] bool are_in(const Row& row) const;

 private:
  struct Column {
    unsigned kinds = 0;  ///< A bit for each kind of cell that it has.
    std::size_t longest = 0;
  };

  [[nodiscard]] bool looks_like_row(std::string_view line, std::size_t column) const;

  char separator_;
  bool is_spaced_;  ///< A space follows each separator, as one follows a comma in prose.
  std::vector<Column> columns_;
  bool has_loose_quote_ = false;
};

}  // namespace tercet
