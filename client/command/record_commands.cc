// A contributor's commands: `collection add` and `collection remove`.

#include <array>
#include <set>

#include "client/checks.h"
#include "client/command/collection_command.h"
#include "client/command/journal.h"
#include "client/command/privacy_output.h"
#include "client/command/text.h"
#include "core/error.h"

namespace tercet {
namespace {

/// In the order of sdk::Added.
constexpr std::array<std::string_view, 4> kStatuses = {"added", "present", "taken", "subject_full"};

struct Add : CollectionCommand {
  Source source;
  std::vector<std::string> ids;
  std::optional<std::string> subject;
  bool again = false;
  bool unless_searchable = false;
  sdk::RunOptions options;
  std::optional<int> batch_tokens;

  std::size_t added = 0;
  std::size_t present = 0;
  std::size_t refused = 0;

  void declare(Command command) {
    declare_collection(command);
    source.declare_records(command);
    source.declare_pairs(command);
    source.declare_names(command);
    command.repeated("--id ID", ids, "A record's id: once for each TEXT");
    command.option("--subject NAME", subject, "Whom all these records are about");
    command.flag("--again", again, "Add texts without ids anew, though this command has added them before");
    command.flag("--unless-searchable", unless_searchable,
                 "Add nothing if its owner can search the collection");
    command.flag("--truncate", options.truncate, "Cut texts that are too long, instead of stopping");
    command.count("--batch-tokens N", batch_tokens, "The most padded tokens in one request (default: 1024)");
  }

  NumberedRecords read_input() {
    if (!ids.empty() && ids.size() != source.texts.size()) {
      fail(ErrorKind::bad_input,
           "give one --id for each text among the arguments. For a file, use --id-column.");
    }
    if (subject && source.subject_column)
      fail(ErrorKind::bad_input, "give --subject or --subject-column, not both");
    NumberedRecords input = source.read_records(terminal);
    if (!ids.empty()) input.ids = ids;
    if (subject) input.subjects.assign(input.records.size(), *subject);
    if (again && !input.ids.empty()) {
      fail(ErrorKind::bad_input,
           "--again is for texts without ids. To replace a record, remove its id and add it.");
    }
    return input;
  }

  void note(const NumberedRecords& input, std::size_t index, sdk::Added outcome) {
    if (json)
      terminal.result(
          status_line(input.ids[index], kStatuses.at(static_cast<std::size_t>(outcome)), input.rows[index]));
    if (outcome == sdk::Added::added || outcome == sdk::Added::present) {
      ++(outcome == sdk::Added::added ? added : present);
      return;
    }
    ++refused;
    terminal.say("refused", concat(record_name(input.records, index), ": ",
                                   outcome == sdk::Added::taken
                                       ? concat("another contributor's record has the id \"",
                                                input.ids[index], "\". Choose another.")
                                       : concat("subject \"", input.subjects.at(index),
                                                "\" has as many records as the collection allows")));
  }

  [[nodiscard]] std::string summary() const {
    return concat(counted(added, "record"), " added, ", present, " already there, ", refused, " refused");
  }

  void run() {
    options.batch_tokens = batch_tokens.value_or(options.batch_tokens);
    const sdk::Client client = connect();
    NumberedRecords input = read_input();
    const sdk::Collection collection = sdk::Collection::open(client, name);
    if (unless_searchable && collection.info().options.searchable)
      fail(ErrorKind::refused, "collection \"", name, "\" is searchable by its owner, so nothing was added");
    const bool has_ids = !input.ids.empty();
    if (!has_ids) input.ids = Journal(collection.info(), where.local, input).ids(again);

    std::vector<sdk::Contribution> records;
    records.reserve(input.records.size());
    for (std::size_t index = 0; index < input.records.size(); ++index) {
      records.push_back(
          {input.records[index], input.ids[index], input.subjects.empty() ? "" : input.subjects[index]});
    }
    try {
      const sdk::Cost cost = collection.add(
          records, [&](std::size_t index, sdk::Added outcome) { note(input, index, outcome); }, options);
      terminal.say("cost", describe_cost(cost));
    } catch (const Error& error) {
      if (added + present + refused > 0 || error.kind() == ErrorKind::unavailable) {
        terminal.say("note", concat(summary(), " so far. Run the same command",
                                    again ? " without --again" : "", " to finish: it adds nothing twice."));
      }
      throw;
    }

    json ? terminal.say("done", summary()) : terminal.result(summary() + ".\n");
    if (present > 0) {
      terminal.say(
          "note",
          has_ids
              ? "a record whose id is there already keeps its earlier text. To replace it, remove it first."
              : "this input was added before, if only by an attempt that a fault cut short, and nothing was "
                "added twice. To add the same texts anew, use --again.");
    }
    if (refused > 0)
      fail(ErrorKind::refused, "the collection refused ", refused, " of ", counted(records.size(), "record"));
  }
};

struct Remove : CollectionCommand {
  std::vector<std::string> ids;
  std::vector<std::string> flagged_ids;
  std::vector<std::string> subjects;
  Source source;

  void declare(Command command) {
    declare_collection(command);
    command.rest("ID", ids, "The id of a record to withdraw");
    command.repeated("--id ID", flagged_ids, "The same");
    command.repeated("--subject NAME", subjects, "Withdraw all the records of this subject");
    source.declare_file(command);
    source.declare_pairs(command);
    source.declare_names(command);
  }

  void read_ids() {
    source.ids_only = true;
    const NumberedRecords input = source.read_records(terminal);
    for (std::size_t index = 0; index < input.ids.size(); ++index) {
      if (input.ids[index].empty())
        fail(ErrorKind::bad_input, record_name(input.records, index), ": its id is empty");
      ids.push_back(input.ids[index]);
    }
  }

  /// The ids that `add` gave the texts of the file.
  std::vector<std::string> journal_ids(const sdk::Collection& collection) {
    std::vector<std::string> found =
        Journal(collection.info(), where.local, source.read_records(terminal)).past_ids();
    if (found.empty()) {
      fail(ErrorKind::bad_input, "the journal has no entry for adding just these texts to \"", name,
           "\". Give the file and the columns as `add` had them, or name the ids with --id-column.");
    }
    return found;
  }

  void run() {
    ids.insert(ids.end(), flagged_ids.begin(), flagged_ids.end());
    if (!source.input && (source.id_column || source.subject_column || source.column)) {
      fail(ErrorKind::bad_input, "--column, --id-column and --subject-column need --input FILE");
    }
    if (ids.empty() && subjects.empty() && !source.input) {
      fail(ErrorKind::bad_input, "say what to withdraw: ids, --subject NAME or --input FILE");
    }
    const sdk::Client client = connect();
    if (source.id_column) read_ids();
    const sdk::Collection collection = sdk::Collection::open(client, name);
    std::vector<std::string> wanted =
        source.input && !source.id_column ? journal_ids(collection) : std::vector<std::string>();
    wanted.insert(wanted.end(), ids.begin(), ids.end());

    const std::vector<std::string> removed = collection.remove(wanted, subjects);
    std::set<std::string> reported(removed.begin(), removed.end());
    if (json) {
      for (const std::string& id : removed) terminal.result(status_line(id, "removed"));
    }
    for (const std::string& id : ids) {
      if (!reported.insert(id).second) continue;
      if (json) terminal.result(status_line(id, "absent"));
      terminal.say("warning", concat("no record that you may withdraw has the id \"", id, '"'));
    }
    if (removed.empty()) {
      fail(ErrorKind::bad_input, "nothing was withdrawn from \"", name,
           "\". Those records are gone already, were never there, or are another contributor's.");
    }
    if (!json) terminal.result(concat(counted(removed.size(), "record"), " withdrawn.\n"));
  }
};

}  // namespace

void add_record_commands(Command collection) {
  collection.add<Add>(
      "add", "Add texts, of which the parties keep only shares",
      "tercet collection add reviews --input reviews.csv --id-column id --cluster trial/client.toml");
  collection.add<Remove>("remove", "Withdraw records: by id, by subject, or all those of a file",
                         "tercet collection remove reviews r17 r18 --cluster trial/client.toml");
}

}  // namespace tercet
