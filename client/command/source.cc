#include "client/command/source.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <system_error>

#include "client/checks.h"
#include "client/command/text.h"
#include "client/input/records.h"
#include "core/error.h"
#include "core/files.h"

namespace tercet {
namespace {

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
  if (!source.input && (source.encoding || source.format || source.column || source.pair_column)) {
    fail(ErrorKind::bad_input, "--column, --pair-column, --format and --encoding need --input FILE");
  }
  if (!source.input && (source.id_column || source.subject_column)) {
    fail(ErrorKind::bad_input,
         "--id-column and --subject-column need --input FILE. For arguments, use --id and --subject.");
  }
  if (source.pair && source.pair_column) fail(ErrorKind::bad_input, "give --pair or --pair-column, not both");
}

void declare_texts(Command command, Source& source) {
  command.rest("TEXT", source.texts, "The text. Put -- before one that starts with a hyphen");
}

void declare_input(Command command, Source& source) {
  command.option("--input FILE", source.input, "Read from a file, or from standard input if FILE is -");
  command.option("--encoding NAME", source.encoding, "The file's encoding, if not Unicode or Windows-1252");
}

}  // namespace

void NumberedRecords::skip_bad(const std::function<void(const sdk::Record&)>& check, Terminal& terminal) {
  ensure(ids.empty() && subjects.empty(), "named records cannot be skipped");
  NumberedRecords good = {.skipped = skipped};
  for (std::size_t index = 0; index < records.size(); ++index) {
    try {
      check(records[index]);
      good.records.push_back(records[index]);
      good.rows.push_back(rows[index]);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::bad_input) throw;
      ++good.skipped;
      terminal.say("skipped", concat(record_name(records, index), ": ", error.what()));
    }
  }
  *this = std::move(good);
}

void NumberedRecords::report_skipped() const {
  if (skipped == 0) return;
  fail(ErrorKind::bad_input, "skipped ", counted(skipped, "bad row"), ", and ran the other ", records.size());
}

void Source::declare_text(Command command) {
  declare_texts(command, *this);
  declare_input(command, *this);
}

void Source::declare_records(Command command) {
  declare_texts(command, *this);
  declare_file(command);
}

void Source::declare_file(Command command) {
  declare_input(command, *this);
  command.choice("--format", format, {"text", "csv", "tsv", "jsonl"},
                 "The file's format (default: from its name and content)");
  command.option("--column NAME", column, "The column or JSON field with the text (default: text)");
}

void Source::declare_names(Command command) {
  command.option("--id-column NAME", id_column, "The column with each record's id, which the parties see");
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

std::string Source::read_text(Terminal& terminal) const {
  check(*this);
  if (input) {
    return decode_text(input == "-" ? read_standard_input() : read_file(*input), name_of(*input),
                       encoding.value_or(""), warn_on(terminal));
  }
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
  for (InputRecord& found : parse_records(read_text(terminal), name_of(*input), options, warn_on(terminal))) {
    sdk::Record& record = numbered.records.emplace_back(std::move(found.text));
    record.pair = pair ? pair : found.pair;
    record.name = concat(name_of(*input), " row ", found.row);
    numbered.rows.push_back(found.row);
    if (id_column) numbered.ids.push_back(std::move(found.id));
    if (subject_column) numbered.subjects.push_back(std::move(found.subject));
  }
  return numbered;
}

}  // namespace tercet
