#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "tercet/client.h"
#include "tools/command/command_line.h"
#include "tools/command/terminal.h"

namespace tercet {

struct NumberedRecords {
  std::vector<sdk::Record> records;
  std::vector<std::size_t> rows;      ///< Of the file, or places among the arguments. From 1.
  std::vector<std::string> ids;       ///< For each record: its cell, or its path in a folder. Or else empty,
  std::vector<std::string> subjects;  ///< as these are without their column.
  std::size_t skipped = 0;            ///< Bad rows that were left out.

  /// Leaves out, with a warning, each record for whose index `check` throws bad_input.
  void skip_bad(const std::function<void(std::size_t index)>& check, Terminal& terminal);

  /// For when the work is done. Throws bad_input if any row was left out.
  void report_skipped() const;
};

inline constexpr const char* kEncodingHelp =
    "The input's encoding, if it is not UTF-8 and has no byte-order mark";
inline constexpr const char* kIdHelp = "The column that gives each result its id";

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
  std::optional<std::string> multiline;
  bool ids_only = false;  ///< The file need have no texts.
  bool skip_bad_rows = false;

  /// For read_text(): TEXT, --input and --encoding.
  void declare_text(Command command);

  /// For read_records(): those, --format, --column, --id-column and --multiline.
  void declare_records(Command command, const std::string& id_help = kIdHelp);

  /// The same without TEXT.
  void declare_file(Command command, const std::string& id_help);

  /// --subject-column.
  void declare_subjects(Command command);

  /// --skip-bad-rows. The command must call NumberedRecords::report_skipped().
  void declare_skipping(Command command);

  /// --pair and --pair-column.
  void declare_pairs(Command command);

  [[nodiscard]] bool is_folder() const;
  [[nodiscard]] std::string read_text(Terminal& terminal) const;
  [[nodiscard]] NumberedRecords read_records(Terminal& terminal) const;
};

}  // namespace tercet
