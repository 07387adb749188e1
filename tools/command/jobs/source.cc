#include "tools/command/jobs/source.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "client/checks.h"
#include "core/error.h"
#include "core/files.h"
#include "tools/command/text.h"
#include "tools/input/folder.h"

namespace tercet {
namespace {

constexpr const char* kPathColumn = "path";

// Not through /dev/stdin, which cannot be opened when it is a socket.
std::string read_standard_input() {
  std::string content;
  std::array<char, 1 << 16> block{};
  while (const ssize_t size = read(STDIN_FILENO, block.data(), block.size())) {
    if (size > 0) {
      content.append(block.data(), size);
    } else if (errno != EINTR) {
      fail(ErrorKind::bad_input, "cannot read standard input: ", std::generic_category().message(errno));
    }
  }
  return content;
}

std::string name_of(const std::string& input) {
  return input == "-" ? "standard input" : input;
}

Warn warn_on(Terminal& terminal) {
  return [&terminal](const std::string& warning) { terminal.say("warning", warning); };
}

InputFormat to_format(const std::optional<std::string>& name) {
  if (name == "text") return InputFormat::text;
  if (name == "csv" || name == "tsv") return InputFormat::table;
  return name == "jsonl" ? InputFormat::json_lines : InputFormat::automatic;
}

void check(const Source& source) {
  if (source.texts.empty() == !source.input) {
    fail(ErrorKind::bad_input, "give the text as arguments or with --input FILE",
         source.input ? ", not both" : "");
  }
  const bool reads_columns =
      source.format || source.column || source.pair_column || source.subject_column || source.multiline;
  if (!source.input && (reads_columns || source.encoding || source.id_column))
    fail(ErrorKind::bad_input,
         "--format, --encoding, --multiline and the flags for columns need --input FILE");
  if (source.is_folder() && (reads_columns || source.id_column.value_or(kPathColumn) != kPathColumn)) {
    fail(ErrorKind::bad_input, *source.input,
         " is a folder, in which each file is one text. Its only column is "
         "--id-column ",
         kPathColumn, ". Leave out --format, --multiline and the other columns.");
  }
  if (source.pair && source.pair_column) fail(ErrorKind::bad_input, "give --pair or --pair-column, not both");
}

void declare_texts(Command command, Source& source) {
  command.rest("TEXT", source.texts, "The text. Put -- before one that starts with a hyphen");
}

void declare_input(Command command, Source& source, const std::string& what) {
  command.option("--input FILE", source.input, "Read from " + what + ", or from standard input if FILE is -");
  command.option("--encoding NAME", source.encoding, kEncodingHelp);
}

std::string decode(const Source& source, const std::string& input, bool marks_bad_bytes) {
  return decode_text(input == "-" ? read_standard_input() : read_file(input), name_of(input),
                     {source.encoding.value_or(""), marks_bad_bytes});
}

}  // namespace

void NumberedRecords::skip_bad(const std::function<void(std::size_t)>& check, Terminal& terminal) {
  std::vector<bool> is_bad(records.size());
  for (std::size_t index = 0; index < records.size(); ++index) {
    // A record keeps its name when those before it go.
    records[index].name = record_name(records, index);
    try {
      check(index);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::bad_input) throw;
      is_bad[index] = true;
      ++skipped;
      terminal.say("skipped", concat(records[index].name, ": ", error.what()));
    }
  }
  const auto keep_good = [&](auto& all) {
    std::erase_if(all, [&](const auto& each) { return is_bad[&each - all.data()]; });
  };
  keep_good(records);
  keep_good(rows);
  keep_good(ids);
  keep_good(subjects);
}

void NumberedRecords::report_skipped() const {
  if (skipped == 0) return;
  fail(ErrorKind::bad_input, "skipped ", counted(skipped, "bad row"), ", and ran the other ", records.size());
}

void Source::declare_text(Command command) {
  declare_texts(command, *this);
  declare_input(command, *this, "a file");
}

void Source::declare_records(Command command, const std::string& id_help) {
  declare_texts(command, *this);
  declare_file(command, id_help);
}

void Source::declare_file(Command command, const std::string& id_help) {
  declare_input(command, *this, "a file, from a folder with a file for each text");
  command.choice("--format", format, {"text", "csv", "tsv", "jsonl"},
                 "The file's format (default: from its name and content)");
  command.option("--column NAME", column, "The column or JSON field with the text (default: text)");
  command.option("--id-column NAME", id_column, id_help);
  command.choice("--multiline", multiline, {"yes", "no"},
                 "Whether a quoted cell may have several lines (default: unless they look like rows)");
}

void Source::declare_subjects(Command command) {
  command.option("--subject-column NAME", subject_column, "The column that says whom each record is about");
}

void Source::declare_skipping(Command command) {
  command.flag("--skip-bad-rows", skip_bad_rows,
               "Run the other rows, and exit 2 at the end, instead of at once");
}

void Source::declare_pairs(Command command) {
  command.option("--pair TEXT", pair, "A second text for every record");
  command.option("--pair-column NAME", pair_column, "The column with each record's second text");
}

bool Source::is_folder() const {
  std::error_code unknown;
  return input && input != "-" && std::filesystem::is_directory(*input, unknown);
}

std::string Source::read_text(Terminal& /*terminal*/) const {
  check(*this);
  if (input) return decode(*this, *input, /*marks_bad_bytes=*/false);
  if (texts.size() > 1) fail(ErrorKind::bad_input, "give one text. Put quotes around one that has spaces.");
  return texts.front();
}

NumberedRecords Source::read_records(Terminal& terminal) const {
  check(*this);
  NumberedRecords numbered;
  for (const std::string& text : texts) {
    numbered.records.emplace_back(text).pair = pair;
    numbered.rows.push_back(numbered.records.size());
  }
  if (!input) return numbered;

  InputOptions options = {to_format(format), column, pair_column, id_column, subject_column, ids_only};
  if (skip_bad_rows) {
    options.on_bad_row = [&](const std::string& problem) {
      ++numbered.skipped;
      terminal.say("skipped", problem);
    };
  }
  if (multiline) options.multiline = multiline == "yes";
  const bool has_files = is_folder();
  std::vector<InputRecord> all =
      has_files
          ? read_folder(*input, encoding.value_or(""), options, warn_on(terminal))
          : parse_records(decode(*this, *input, skip_bad_rows), name_of(*input), options, warn_on(terminal));
  numbered.records.reserve(all.size());
  for (InputRecord& found : all) {
    sdk::Record& record = numbered.records.emplace_back(std::move(found.text));
    record.pair = pair ? pair : found.pair;
    record.name = has_files ? (std::filesystem::path(*input) / found.id).string()
                            : row_name(name_of(*input), found.row);
    numbered.rows.push_back(found.row);
    if (id_column || has_files) numbered.ids.push_back(std::move(found.id));
    if (subject_column) numbered.subjects.push_back(std::move(found.subject));
  }
  return numbered;
}

}  // namespace tercet
