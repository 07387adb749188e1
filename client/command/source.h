#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "client/command/command_line.h"
#include "client/command/terminal.h"
#include "tercet/client.h"

namespace tercet {

struct NumberedRecords {
  std::vector<sdk::Record> records;
  std::vector<std::size_t> rows;      ///< Of the file, or places among the arguments. From 1.
  std::vector<std::string> ids;       ///< For each record of a file, and empty without the column,
  std::vector<std::string> subjects;  ///< as these are.
  std::size_t skipped = 0;            ///< Bad rows that were left out.

  /// Leaves out, with a warning, each record for which `check` throws bad_input.
  void skip_bad(const std::function<void(const sdk::Record&)>& check, Terminal& terminal);

  /// For when the work is done. Throws bad_input if any row was left out.
  void report_skipped() const;
};

/// The flags that give a command its text.
struct Source {
  std::vector<std::string> texts;
  std::optional<std::string> input;
  std::optional<std::string> encoding;
  std::optional<std::string> format;
  std::optional<std::string> column;
  std::optional<std::string> pair;
  std::optional<std::string> pair_column;
  std::optional<std::string> id_column;
  std::optional<std::string> subject_column;
  bool ids_only = false;  ///< The file need have no texts.
  bool skip_bad_rows = false;

  /// For read_text(): TEXT, --input and --encoding.
  void declare_text(Command command);

  /// For read_records(): those, --format and --column.
  void declare_records(Command command);

  /// The same without TEXT.
  void declare_file(Command command);

  /// --id-column and --subject-column.
  void declare_names(Command command);

  /// --skip-bad-rows. The command must call NumberedRecords::report_skipped().
  void declare_skipping(Command command);

  /// --pair and --pair-column.
  void declare_pairs(Command command);

  [[nodiscard]] std::string read_text(Terminal& terminal) const;
  [[nodiscard]] NumberedRecords read_records(Terminal& terminal) const;
};

}  // namespace tercet
