#include "tools/input/joined_rows.h"

#include <algorithm>

#include "core/text.h"
#include "tools/input/columns.h"

namespace tercet {
namespace {

constexpr unsigned kBlank = 1;
constexpr unsigned kNumber = 2;
constexpr unsigned kWords = 4;

/// A few rows may show only the short cells of a column.
constexpr std::size_t kSpareBytes = 16;

/// Whether the character at `at` is such as the comma in "1,000 units".
bool groups_thousands(std::string_view line, std::size_t at) {
  constexpr std::string_view kDigits = "0123456789";
  return line[at] == ',' && at > 0 && kDigits.find(line[at - 1]) != std::string_view::npos &&
         std::min(line.find_first_not_of(kDigits, at + 1), line.size()) == at + 4;
}

unsigned kind_of(std::string_view cell) {
  if (trim(cell).empty()) return kBlank;
  return cell.find_first_not_of("0123456789+-.,:/ \"") == std::string_view::npos ? kNumber : kWords;
}

bool has_lines(const std::string& cell) {
  return cell.find('\n') != std::string::npos;
}

}  // namespace

JoinedRows::JoinedRows(const Row& header, std::string_view body, Dialect dialect)
    : separator_(dialect.separator), is_spaced_(header.cells.back().starts_with(' ')), columns_(header.size) {
  std::ptrdiff_t more_spaced = 0;
  while (!body.empty()) {
    const Row row = take_row(body, dialect, header.size);
    has_loose_quote_ |= row.has_loose_quote;
    if (row.filled == 0) continue;
    if (row.cells.size() > 1) more_spaced += row.cells[1].starts_with(' ') ? 1 : -1;
    for (std::size_t index = 0; index < row.cells.size(); ++index) {
      columns_[index].kinds |= kind_of(row.cells[index]);
      columns_[index].longest = std::max(columns_[index].longest, row.cells[index].size());
    }
  }
  is_spaced_ |= more_spaced > 0;
}

bool JoinedRows::are_in(const Row& row) const {
  // With one column every line could be a row. But whoever quotes a note also quotes a text with a quote in
  // it.
  if (columns_.size() == 1) return has_loose_quote_;
  const std::size_t column = std::ranges::find_if(row.cells, has_lines) - row.cells.begin();
  if (column == row.cells.size()) return false;
  std::size_t lines = 0;
  std::size_t rows = 0;
  for (std::string_view left = row.source; !left.empty();) {
    const std::string_view line = take_line(left);
    if (trim(line).empty()) continue;
    ++lines;
    if (looks_like_row(line, column)) ++rows;
  }
  // The first line or the last is a row either way. A number beside a separator says more than a word does.
  const bool has_numbers =
      std::ranges::any_of(columns_, [](const Column& each) { return (each.kinds & ~kBlank) == kNumber; });
  return rows > 1 && (has_numbers ? 2 * (rows - 1) >= lines - 1 : 3 * rows > 2 * lines);
}

bool JoinedRows::looks_like_row(std::string_view line, std::size_t column) const {
  bool has_cell = false;
  const auto fits = [&](std::size_t other, std::string_view cell, std::size_t separator) {
    const bool is_spaced = separator_ != '\t' && line.substr(separator + 1).starts_with(' ');
    const bool borders_text = other + 1 == column || other == column + 1;
    if ((is_spaced && !is_spaced_) || (borders_text && groups_thousands(line, separator))) return false;
    has_cell |= kind_of(cell) != kBlank;
    const auto [kinds, longest] = columns_[other];
    return kinds == 0 ||
           (((kinds | kBlank) & kind_of(cell)) != 0 && cell.size() <= 2 * longest + kSpareBytes);
  };
  for (std::size_t other = 0; other < column; ++other) {
    const std::size_t at = line.find(separator_);
    if (at == std::string_view::npos || !fits(other, line.substr(0, at), at)) return false;
    line.remove_prefix(at + 1);
  }
  for (std::size_t other = columns_.size() - 1; other > column; --other) {
    const std::size_t at = line.rfind(separator_);
    if (at == std::string_view::npos || !fits(other, line.substr(at + 1), at)) return false;
    line = line.substr(0, at);
  }
  return has_cell;
}

}  // namespace tercet
