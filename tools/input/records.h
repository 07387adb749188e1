#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tercet/error.h"
#include "tools/input/decode.h"

namespace tercet {

using Warn = std::function<void(const std::string&)>;

enum class InputFormat { automatic, text, table, json_lines };

struct InputOptions {
  InputFormat format = InputFormat::automatic;
  std::optional<std::string> column;  ///< By default "text".
  std::optional<std::string> pair_column;
  std::optional<std::string> id_column;
  std::optional<std::string> subject_column;
  bool ids_only = false;  ///< Read no text. A row is then found by its id.
  Warn on_bad_row{};      ///< If set, it hears what is wrong with a row, and the other rows are still read.
  /// Whether a quoted cell may hold line ends. By default it may, unless its lines look like rows.
  std::optional<bool> multiline{};

  [[nodiscard]] bool names_columns() const { return column || pair_column || id_column || subject_column; }
  [[nodiscard]] std::string text_column() const { return column.value_or("text"); }

  /// Calls `read`, and throws what it throws, unless bad rows are to be left out.
  void try_row(const auto& read) const try { read(); } catch (const Error& error) {
    if (!on_bad_row) throw;
    on_bad_row(error.what());
  }

  /// The column that every record has.
  [[nodiscard]] std::string main_column() const {
    return ids_only ? id_column.value_or("id") : text_column();
  }
};

struct InputRecord {
  std::size_t row = 0;  ///< From 1: the line of the file, or the row that a spreadsheet would show.
  std::string text;
  std::optional<std::string> pair;
  std::string id;  ///< Without the white space around it, as the subject is.
  std::string subject;

  bool operator==(const InputRecord&) const = default;
};

/// What messages call a row of the file `name`.
std::string row_name(const std::string& name, std::size_t row);

/// The records in `text`, which is the decoded content of the file `name`. Rows without text are left out.
/// Throws bad_input if the file is malformed or has no records.
std::vector<InputRecord> parse_records(std::string text, const std::string& name, const InputOptions& options,
                                       const Warn& warn);

}  // namespace tercet
