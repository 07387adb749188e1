#include "client/input/table.h"

#include <algorithm>
#include <array>
#include <limits>

#include "client/input/columns.h"
#include "core/error.h"

namespace tercet {
namespace {

using Row = std::vector<std::string>;

// A table of one column has no separator, so a comma in it is text. That comes first, and wins a tie.
constexpr char kNoSeparator = '\n';
constexpr std::array<char, 5> kSeparators = {kNoSeparator, ',', '\t', ';', '|'};
constexpr std::size_t kRowsSearchedForHeader = 30;

struct Dialect {
  char separator = ',';
  bool quotes_span = true;  ///< A quoted cell may hold separators and line ends.
};

/// Takes a well-formed quoted cell off the front of `text`. Any other quote is an ordinary character.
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
    if (!dialect.quotes_span && (text[at] == dialect.separator || text[at] == '\n')) return std::nullopt;
    cell += text[at];
  }
  return std::nullopt;
}

std::string take_cell(std::string_view& text, Dialect dialect) {
  if (auto quoted = take_quoted_cell(text, dialect)) return std::move(*quoted);
  const std::array<char, 2> ends = {dialect.separator, '\n'};
  std::string cell(text.substr(0, text.find_first_of(ends.data(), 0, ends.size())));
  text.remove_prefix(cell.size());
  return cell;
}

std::vector<Row> split_rows(std::string_view text, Dialect dialect,
                            std::size_t most = std::numeric_limits<std::size_t>::max()) {
  std::vector<Row> rows;
  while (!text.empty() && rows.size() < most) {
    Row& row = rows.emplace_back();
    for (bool more = true; more;) {
      row.push_back(take_cell(text, dialect));
      more = !text.empty() && text.front() != '\n';
      if (!text.empty()) text.remove_prefix(1);
    }
  }
  return rows;
}

std::size_t filled_cells(const Row& row) {
  return std::count_if(row.begin(), row.end(), [](const std::string& cell) { return !trim(cell).empty(); });
}

bool is_rectangular(std::span<const Row> rows) {
  return std::all_of(rows.begin(), rows.end(), [&](const Row& row) {
    return row.size() == rows.front().size() || filled_cells(row) == 0;
  });
}

struct Header {
  char separator = kNoSeparator;
  std::size_t index = 0;  ///< Among the rows.
  Row names;
  bool has_column = false;
};

/// The first row that names `column`. Failing that, the fullest row, whose names an error can list.
Header find_header(std::string_view text, std::string_view column) {
  Header best;
  for (const char separator : kSeparators) {
    const std::vector<Row> rows = split_rows(text, {separator}, kRowsSearchedForHeader);
    for (std::size_t index = 0; index < rows.size(); ++index) {
      // A title is narrower than the header. Under a row as full as itself, a row is data, whatever it says.
      const std::size_t above = index == 0 ? 0 : filled_cells(rows[index - 1]);
      const std::size_t filled = filled_cells(rows[index]);
      if (above > 1 && above >= filled) continue;

      const bool has_column = !match_columns(rows[index], column).empty();
      const bool better = has_column
                              ? !best.has_column || index < best.index ||
                                    (index == best.index && rows[index].size() > best.names.size())
                              : !best.has_column && filled > filled_cells(best.names) &&
                                    (best.names.empty() || is_rectangular(std::span(rows).subspan(index)));
      if (better) best = {separator, index, rows[index], has_column};
    }
  }
  return best;
}

std::vector<Row> read_rows(std::string_view text, const Header& header) {
  // Many TSV files do not quote at all, and there a stray quote must not join two rows.
  if (header.separator == '\t') {
    std::vector<Row> rows = split_rows(text, {.separator = '\t', .quotes_span = false});
    if (header.index < rows.size() && rows[header.index] == header.names &&
        is_rectangular(std::span(rows).subspan(header.index))) {
      return rows;
    }
  }
  return split_rows(text, {header.separator});
}

/// A header such as "id, text" shows that a space follows each separator, and is no part of the cell.
std::string cell_of(const Row& row, const Header& header, std::size_t column) {
  if (column >= row.size()) return "";
  return row[column].substr(header.names[column].starts_with(' ') && row[column].starts_with(' ') ? 1 : 0);
}

}  // namespace

bool looks_like_table(std::string_view text, std::string_view column) {
  const Header header = find_header(text, column);
  if (!header.has_column || header.index > 0 || header.names.size() < 2) return false;
  const std::vector<Row> rows = read_rows(text, header);
  return rows.size() > 1 && is_rectangular(rows);
}

std::vector<InputRecord> parse_table(std::string_view text, const std::string& name,
                                     const InputOptions& options, const Warn& warn) {
  const Header header = find_header(text, options.main_column());
  const auto find = [&](const std::optional<std::string>& wanted, std::string_view flag) {
    return wanted ? std::optional(require_column(header.names, *wanted, name, flag)) : std::nullopt;
  };
  const auto column = options.ids_only ? std::nullopt : find(options.text_column(), "--column");
  const auto pair_column = find(options.pair_column, "--pair-column");
  const auto id_column = find(options.id_column, "--id-column");
  const auto subject_column = find(options.subject_column, "--subject-column");
  if (header.index > 0)
    warn(concat(name, ": row ", header.index + 1, " is the header; those above were skipped"));

  const std::vector<Row> rows = read_rows(text, header);
  const std::size_t width = header.names.size();
  std::vector<InputRecord> records;
  bool warned_of_short_row = false;
  for (std::size_t index = header.index + 1; index < rows.size(); ++index) {
    const Row& row = rows[index];
    if (filled_cells(row) == 0) continue;
    if (row.size() > width &&
        filled_cells({row.begin() + static_cast<std::ptrdiff_t>(width), row.end()}) > 0) {
      options.reject_row(
          {ErrorKind::bad_input,
           concat(
               name, " row ", index + 1, " has ", row.size(), " cells, and the header has ", width,
               ". Put a text that holds the separator in double quotes, and double any quote inside it.")});
      continue;
    }
    if (row.size() < width && !warned_of_short_row) {
      warn(
          concat(name, " row ", index + 1, " has fewer cells than the header; missing cells count as empty"));
      warned_of_short_row = true;
    }
    InputRecord& record = records.emplace_back(InputRecord{.row = index + 1});
    if (column) record.text = cell_of(row, header, *column);
    if (pair_column) record.pair = cell_of(row, header, *pair_column);
    if (id_column) record.id = trim(cell_of(row, header, *id_column));
    if (subject_column) record.subject = trim(cell_of(row, header, *subject_column));
  }
  return records;
}

}  // namespace tercet
