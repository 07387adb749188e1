#include "tools/input/rows.h"

#include <algorithm>
#include <optional>

#include "core/text.h"
#include "tools/input/columns.h"

namespace tercet {
namespace {

/// Takes a well-formed quoted cell off the front of `text`.
std::optional<std::string> take_quoted_cell(std::string_view& text, Dialect dialect) {
  std::size_t at = text.find_first_not_of(' ');
  if (at == std::string_view::npos || text[at] != '"') return std::nullopt;
  std::string cell;
  for (++at; at < text.size(); ++at) {
    if (text[at] == '"' && !text.substr(++at).starts_with('"')) {
      at = std::min(text.find_first_not_of(' ', at), text.size());
      if (at < text.size() && text[at] != dialect.separator && text[at] != '\n') return std::nullopt;
      text.remove_prefix(at);
      return cell;
    }
    const bool is_held = text[at] == '\n' ? dialect.quotes_hold_line_ends
                                          : dialect.quotes_hold_separators || text[at] != dialect.separator;
    if (!is_held) return std::nullopt;
    cell += text[at];
  }
  return std::nullopt;
}

std::string take_plain_cell(std::string_view& text, char separator) {
  const auto* end = std::ranges::find_if(text, [&](char each) { return each == separator || each == '\n'; });
  std::string cell(text.begin(), end);
  text.remove_prefix(cell.size());
  return cell;
}

}  // namespace

Row take_row(std::string_view& text, Dialect dialect, std::size_t most_cells) {
  const std::string_view start = text;
  Row row;
  for (bool more = true; more;) {
    std::optional<std::string> cell = take_quoted_cell(text, dialect);
    if (!cell) {
      cell = take_plain_cell(text, dialect.separator);
      row.has_loose_quote |= cell->find('"') != std::string::npos;
    }
    ++row.size;
    if (!trim(*cell).empty()) {
      ++row.filled;
      row.used = row.size;
    }
    if (row.size <= most_cells) row.cells.push_back(std::move(*cell));
    row.source = start.substr(0, start.size() - text.size());
    more = !text.empty() && text.front() != '\n';
    if (!text.empty()) text.remove_prefix(1);
  }
  return row;
}

}  // namespace tercet
