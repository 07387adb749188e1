#include "tools/input/records.h"

#include <algorithm>
#include <filesystem>

#include "core/error.h"
#include "core/text.h"
#include "tools/input/columns.h"
#include "tools/input/json_lines.h"
#include "tools/input/table.h"

namespace tercet {
namespace {

/// A lone CR ends a line only in a file that has no LF. Elsewhere it is part of a text.
void use_unix_line_ends(std::string& text) {
  if (text.find('\n') == std::string::npos) std::ranges::replace(text, '\r', '\n');
  std::size_t size = 0;
  for (const char character : text) {
    while (character == '\n' && size > 0 && text[size - 1] == '\r') --size;
    text[size++] = character;
  }
  text.resize(size);
}

InputFormat choose_format(std::string_view text, const std::string& name, const InputOptions& options) {
  if (options.format != InputFormat::automatic) return options.format;
  const std::string extension = fold_case(std::filesystem::path(name).extension().string());
  if (extension == ".csv" || extension == ".tsv" || extension == ".tab") return InputFormat::table;
  if (extension == ".jsonl" || extension == ".ndjson" || extension == ".json" ||
      looks_like_json_lines(text)) {
    return InputFormat::json_lines;
  }
  const bool has_columns = options.names_columns() || looks_like_table(text, options.text_column());
  return has_columns ? InputFormat::table : InputFormat::text;
}

std::vector<InputRecord> parse_lines(std::string_view text, const std::string& name,
                                     const InputOptions& options) {
  if (options.names_columns()) {
    fail(ErrorKind::bad_input, "plain text has no columns. Leave out --column and the like, or --format.");
  }
  std::vector<InputRecord> records;
  for (std::size_t row = 1; !text.empty(); ++row) {
    const std::string_view line = take_line(text);
    options.try_row([&] {
      if (has_bad_byte(line)) refuse_bad_byte(row_name(name, row));
      if (!trim(line).empty()) records.push_back({.row = row, .text = std::string(line)});
    });
  }
  return records;
}

bool has_no_text(const InputRecord& record) {
  return trim(record.text).empty() && trim(record.pair.value_or("")).empty();
}

}  // namespace

std::string row_name(const std::string& name, std::size_t row) {
  return name + " row " + std::to_string(row);
}

std::vector<InputRecord> parse_records(std::string text, const std::string& name, const InputOptions& options,
                                       const Warn& warn) {
  if (trim(text).empty()) fail(ErrorKind::bad_input, name, " is empty");
  use_unix_line_ends(text);
  const InputFormat format = choose_format(text, name, options);
  // A spreadsheet that ends its rows with CR, as the first shows, has LF inside a cell.
  if (format == InputFormat::table && text.find('\r') < text.find('\n'))
    std::ranges::replace(text, '\r', '\n');
  std::vector<InputRecord> records = format == InputFormat::table ? parse_table(text, name, options, warn)
                                     : format == InputFormat::json_lines
                                         ? parse_json_lines(text, name, options)
                                         : parse_lines(text, name, options);
  if (options.ids_only) return records;

  if (records.empty() && options.on_bad_row) fail(ErrorKind::bad_input, name, " has no good row");
  if (std::all_of(records.begin(), records.end(), has_no_text)) {
    fail(ErrorKind::bad_input, name, " has no text in the column \"", options.text_column(), "\"");
  }
  if (const auto empty = std::find_if(records.begin(), records.end(), has_no_text); empty != records.end()) {
    const std::size_t first = empty->row;
    const std::size_t others = std::erase_if(records, has_no_text) - 1;
    warn(concat(name, ": skipped row ", first, others > 0 ? concat(" and ", others, " more") : "",
                " for having no text"));
  }
  return records;
}

}  // namespace tercet
