#pragma once

#include <vector>

#include "client/input/rows.h"

namespace tercet {

/// Tells a note of several lines from rows that two stray quotes have joined into one cell. A line looks like
/// a row if, beside that cell's column, it has a cell for each other column, of a kind that the column holds.
class JoinedRows {
 public:
  /// `body` is the text below the header.
  JoinedRows(const Row& header, std::string_view body, Dialect dialect);

  /// For a row of several lines: whether most of them look like rows.
  [[nodiscard]] bool are_in(const Row& row) const;

 private:
  [[nodiscard]] bool looks_like_row(std::string_view line, std::size_t column) const;

  char separator_;
  bool is_spaced_;               ///< A space follows each separator, as one follows a comma in prose.
  std::vector<unsigned> kinds_;  ///< For each column, a bit for each kind of cell that it has.
  bool has_loose_quote_ = false;
};

}  // namespace tercet
