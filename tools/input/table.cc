#include "tools/input/table.h"

#include <algorithm>
#include <array>
#include <utility>

#include "core/error.h"
#include "core/text.h"
#include "tools/input/columns.h"
#include "tools/input/joined_rows.h"
#include "tools/input/rows.h"

namespace tercet {
namespace {

// The first wins a tie.
constexpr std::array<char, 5> kSeparators = {kNoSeparator, ',', '\t', ';', '|'};
constexpr std::size_t kRowsSearchedForHeader = 30;
constexpr std::size_t kBytesSearchedForHeader = 1 << 20;

bool has_width(const Row& row, std::size_t width) {
  return row.size == width || row.filled == 0;
}

bool is_rectangular(std::string_view body, Dialect dialect, std::size_t width) {
  while (!body.empty()) {
    if (!has_width(take_row(body, dialect, 0), width)) return false;
  }
  return true;
}

struct Header {
  char separator = kNoSeparator;
  std::size_t index = 0;  ///< Among the rows.
  Row row;
  bool has_column = false;

  /// What follows it in the text that it was found in.
  [[nodiscard]] std::string_view body(std::string_view text) const {
    return text.substr(std::min<std::size_t>(row.source.end() - text.begin() + 1, text.size()));
  }
};

/// The first row that names `column`. Failing that, the fullest row, whose names an error can list.
Header find_header(std::string_view text, std::string_view column) {
  if (text.size() > kBytesSearchedForHeader)
    text = text.substr(0, text.rfind('\n', kBytesSearchedForHeader) + 1);
  Header best;
  for (const char separator : kSeparators) {
    std::vector<Row> rows;
    for (std::string_view left = text; !left.empty() && rows.size() < kRowsSearchedForHeader;)
      rows.push_back(take_row(left, {separator}));
    for (std::size_t index = 0; index < rows.size(); ++index) {
      // A title is narrower than the header. Under a row as full as itself, a row is data, whatever it says.
      const Row& row = rows[index];
      const std::size_t above = index == 0 ? 0 : rows[index - 1].filled;
      if (above > 1 && above >= row.filled) continue;

      const bool has_column = !match_columns(row.cells, column).empty();
      const auto is_as_wide = [&](const Row& below) { return has_width(below, row.size); };
      const bool better =
          has_column
              ? !best.has_column || index < best.index || (index == best.index && row.size > best.row.size)
              : !best.has_column && row.filled > best.row.filled &&
                    (best.row.size == 0 || std::ranges::all_of(std::span(rows).subspan(index), is_as_wide));
      if (better) best = {separator, index, row, has_column};
    }
  }
  return best;
}

Dialect choose_dialect(std::string_view body, const Header& header, std::optional<bool> multiline) {
  // Many TSV files do not quote at all, and there a stray quote must not join two rows.
  const Dialect unquoted = {
      .separator = '\t', .quotes_hold_separators = false, .quotes_hold_line_ends = false};
  if (header.separator == '\t' && multiline != true && is_rectangular(body, unquoted, header.row.size))
    return unquoted;
  return {.separator = header.separator, .quotes_hold_line_ends = multiline != false};
}

/// Stops at a row that may be several, where --multiline does not settle it. No such row is skipped as a bad
/// one, since good rows would go with it.
class MultilineCheck {
 public:
  MultilineCheck(const Header& header, std::string_view body, Dialect dialect, const Warn& warn)
      : header_(header), body_(body), dialect_(dialect), warn_(warn) {}

  void operator()(const Row& row, const std::string& place) {
    const auto lines = std::ranges::count(row.source, '\n') + 1;
    if (lines == 1) return;
    const bool is_first = !joined_;
    if (is_first) joined_.emplace(header_.row, body_, dialect_);
    if (joined_->are_in(row)) {
      fail(ErrorKind::bad_input, place, " has a quoted cell of ", lines,
           " lines that look like rows, so a stray quote may have joined them. Give --multiline no if each "
           "line "
           "is a row, or --multiline yes if they are one text.");
    }
    if (is_first && header_.row.size == 1)
      warn_(
          concat(place, " is one quoted text of ", lines, " lines. If each is a row, give --multiline no."));
  }

 private:
  const Header& header_;
  std::string_view body_;
  Dialect dialect_;
  const Warn& warn_;
  std::optional<JoinedRows> joined_;
};

/// A header such as "id, text" shows that a space follows each separator, and is no part of the cell.
std::string cell_of(const Row& row, const Header& header, std::size_t column, const std::string& place) {
  const std::string& title = header.row.cells[column];
  if (column >= row.size) {
    fail(ErrorKind::bad_input, place, " ends before the column \"", trim(title), "\": it has ", row.size,
         " of the header's ", header.row.size,
         " cells. Complete the row, and put a text that holds a line break in double quotes.");
  }
  const std::string& cell = row.cells[column];
  return cell.substr(title.starts_with(' ') && cell.starts_with(' ') ? 1 : 0);
}

}  // namespace

bool looks_like_table(std::string_view text, std::string_view column) {
  const Header header = find_header(text, column);
  if (!header.has_column || header.index > 0 || header.row.size < 2) return false;
  const std::string_view body = header.body(text);
  return !body.empty() && is_rectangular(body, choose_dialect(body, header, std::nullopt), header.row.size);
}

std::vector<InputRecord> parse_table(std::string_view text, const std::string& name,
                                     const InputOptions& options, const Warn& warn) {
  const Header header = find_header(text, options.main_column());
  if (!header.has_column && has_bad_byte(header.row.source))
    refuse_bad_byte(row_name(name, header.index + 1));
  const auto find = [&](const std::optional<std::string>& wanted, std::string_view flag) {
    return wanted ? std::optional(require_column(header.row.cells, *wanted, name, flag)) : std::nullopt;
  };
  const auto column = options.ids_only ? std::nullopt : find(options.text_column(), "--column");
  const auto pair_column = find(options.pair_column, "--pair-column");
  const auto id_column = find(options.id_column, "--id-column");
  const auto subject_column = find(options.subject_column, "--subject-column");
  if (header.index > 0)
    warn(concat(name, ": row ", header.index + 1, " is the header; those above were skipped"));

  std::string_view body = header.body(text);
  const Dialect dialect = choose_dialect(body, header, options.multiline);
  MultilineCheck check_lines(header, body, dialect, warn);
  const std::size_t width = header.row.size;
  std::vector<InputRecord> records;
  bool warned_of_short_row = false;
  for (std::size_t number = header.index + 2; !body.empty(); ++number) {
    const Row row = take_row(body, dialect, width);
    if (row.filled == 0) continue;
    const std::string place = row_name(name, number);
    if (!options.multiline) check_lines(row, place);
    options.try_row([&] {
      if (has_bad_byte(row.source)) refuse_bad_byte(place);
      if (row.used > width) {
        fail(ErrorKind::bad_input, place, " has ", row.size, " cells, and the header has ", width,
             ". Put a text that holds the separator in double quotes, and double any quote inside it.");
      }
      InputRecord record = {.row = number};
      if (column) record.text = cell_of(row, header, *column, place);
      if (pair_column) record.pair = cell_of(row, header, *pair_column, place);
      if (id_column) record.id = trim(cell_of(row, header, *id_column, place));
      if (subject_column) record.subject = trim(cell_of(row, header, *subject_column, place));
      records.push_back(std::move(record));
      if (row.size < width && !std::exchange(warned_of_short_row, true))
        warn(place + " has fewer cells than the header");
    });
  }
  return records;
}

}  // namespace tercet
