// A contributor's commands: `collection add` and `collection remove`.

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "client/checks.h"
#include "client/privacy/collection_state.h"
#include "core/error.h"
#include "tools/command/collections/collection_command.h"
#include "tools/command/collections/journal.h"
#include "tools/command/jobs/job.h"
#include "tools/command/privacy/privacy_output.h"
#include "tools/command/text.h"

namespace tercet {
namespace {

/// In the order of sdk::Added.
constexpr std::array<std::string_view, 5> kStatuses = {"added", "present", "taken", "subject_full",
                                                       "conflict"};

constexpr const char* kRecordIdHelp = "The column with each record's id; for a folder, path";

IdKeys keys_for(const sdk::Collection& collection, bool create, bool with_keyed_ids = false) {
  const auto& state = sdk::Internals::state_of(collection);
  return id_keys(state.trios(), state, create, with_keyed_ids);
}

std::vector<std::string> derive_ids(const IdKeys& keys, const NumberedRecords& input) {
  std::vector<sdk::Contribution> records;
  records.reserve(input.records.size());
  for (const sdk::Record& record : input.records)
    records.push_back({record, "", input.subjects.empty() ? "" : input.subjects[records.size()]});
  return RecordNames(keys).derive(records);
}

/// The ids of the contributor's records, as it knows them. `keys` must have the keyed ones.
std::set<std::string> held_ids(const IdKeys& keys) {
  const RecordNames names(keys);
  std::set<std::string> held = keys.clear_ids;
  for (const std::string& id : keys.keyed_ids) held.insert(names.reveal(id));
  return held;
}

struct Add : CollectionCommand {
  Job job{terminal};
  Source source;
  std::vector<std::string> ids;
  std::optional<std::string> subject;
  bool again = false;
  bool new_texts = false;
  bool unless_searchable = false;
  bool allow_texts = false;  ///< No collection gives texts out, so it has nothing to allow.
  bool has_ids = false;
  sdk::Consent consent;
  std::optional<double> max_epsilon;
  std::optional<double> max_delta;
  sdk::RunOptions options;
  std::optional<int> batch_tokens;

  std::map<std::size_t, std::string> paths;  ///< By row.
  std::size_t added = 0;
  std::size_t present = 0;
  std::size_t refused = 0;
  std::size_t unmatched = 0;  ///< Records from an earlier Tercet that the input does not account for.

  void declare(Command command) {
    declare_collection(command);
    source.declare_records(command, kRecordIdHelp);
    source.declare_pairs(command);
    source.declare_subjects(command);
    source.declare_skipping(command);
    command.repeated("--id ID", ids, "A record's id: once for each TEXT");
    command.option("--subject NAME", subject, "Whom all these records are about");
    command.flag("--again", again, "Add texts without ids anew, though this command has added them before");
    command.flag("--new-texts", new_texts,
                 "None of these is among the texts that an earlier Tercet added without ids");
    command.number("--max-epsilon E", max_epsilon,
                   "The largest epsilon of a collection to add to (default: 10)");
    command.number("--max-delta D", max_delta, "The largest delta of a collection to add to (default: 1e-5)");
    command.flag("--allow-search", consent.allow_search, "Add even if its owner can search the collection");
    command.flag("--unless-searchable", unless_searchable, "Do not, which is the default");
    command.flag("--allow-texts", allow_texts, "No effect: no collection lets anyone fetch a text");
    command.flag("--allow-recreated", consent.allow_recreated,
                 "Add even to a new collection under a name that you have added to before");
    command.flag("--truncate", options.truncate, "Cut texts that are too long, instead of stopping");
    command.count("--batch-tokens N", batch_tokens, "The most padded tokens in one request (default: 1024)");
    job.declare(command);
  }

  NumberedRecords read_input() {
    if (!ids.empty() && ids.size() != source.texts.size()) {
      fail(ErrorKind::bad_input,
           "give one --id for each text among the arguments. For a file, use --id-column.");
    }
    if (subject && source.subject_column)
      fail(ErrorKind::bad_input, "give --subject or --subject-column, not both");
    NumberedRecords input = source.read_records(terminal);
    // A searcher sees ids, and a file's name can say much. So paths are ids only if --id-column says so.
    if (!source.id_column) {
      for (std::size_t index = 0; index < input.ids.size(); ++index)
        paths[input.rows[index]] = input.ids[index];
      input.ids.clear();
    }
    if (!ids.empty()) input.ids = ids;
    if (subject) input.subjects.assign(input.records.size(), *subject);
    if (again && !input.ids.empty()) {
      fail(ErrorKind::bad_input,
           "--again is for texts without ids. To replace a record, remove its id and add it.");
    }
    return input;
  }

  static sdk::Contribution contribution(const NumberedRecords& input, std::size_t index) {
    return {input.records[index], input.ids[index], input.subjects.empty() ? "" : input.subjects[index]};
  }

  void write(const NumberedRecords& input, std::size_t index, sdk::Added outcome) {
    // The journal ties such an id to its text, even where the parties cannot compare them.
    if (!has_ids && outcome == sdk::Added::conflict) outcome = sdk::Added::present;
    const std::size_t row = input.rows[index];
    const std::string status(kStatuses.at(static_cast<std::size_t>(outcome)));
    const auto path = paths.contains(row) ? std::optional(paths[row]) : std::nullopt;
    if (job.is_json()) job.write(index, status_line(input.ids[index], status, row, path), status);
    count(input, index, outcome);
  }

  void count(const NumberedRecords& input, std::size_t index, sdk::Added outcome) {
    if (outcome == sdk::Added::added || outcome == sdk::Added::present) {
      ++(outcome == sdk::Added::added ? added : present);
      return;
    }
    ++refused;
    const std::string reason =
        outcome == sdk::Added::subject_full ? concat("subject \"", input.subjects.at(index),
                                                     "\" has as many records as the collection allows")
        : outcome == sdk::Added::taken
            ? concat("another contributor's record has the id \"", input.ids[index], "\". Choose another.")
            : concat("conflict: you have added another text or subject under the id \"", input.ids[index],
                     "\", or an earlier Tercet stored nothing to compare it with. To replace that record, "
                     "remove it first.");
    terminal.say("refused", concat(record_name(input.records, index), ": ", reason));
  }

  [[nodiscard]] std::string summary() const {
    return concat(counted(added, "record"), " added, ", present, " already there, ", refused, " refused");
  }

  [[nodiscard]] std::vector<std::string> choose_ids(const sdk::Collection& collection,
                                                    const NumberedRecords& input) {
    const IdKeys keys = keys_for(collection, /*create=*/true);
    const Journal journal(collection.info(), where.local, input, derive_ids(keys, input));
    if (again && !job.resumes()) journal.begin_anew();
    std::vector<std::string> chosen = journal.latest_ids(keys.clear_ids);
    unmatched = journal.unmatched(keys.clear_ids).size();
    if (unmatched == 0 || again || new_texts) return chosen;
    const std::set<std::string> held =
        held_ids(keys_for(collection, /*create=*/false, /*with_keyed_ids=*/true));
    if (!std::ranges::all_of(chosen, [&](const std::string& id) { return held.contains(id); })) {
      fail(ErrorKind::refused, "nothing was added, since a text might count twice. The collection holds ",
           counted(unmatched, "record"),
           " that you added with an earlier Tercet, from another input or from this one before it changed. "
           "If none of "
           "these texts is among them, give --new-texts. Otherwise withdraw them first: `tercet collection "
           "remove "
           "--input FILE --json` lists their ids as unmatched.");
    }
    return chosen;
  }

  void run() {
    options.batch_tokens = batch_tokens.value_or(options.batch_tokens);
    consent.max_epsilon = max_epsilon.value_or(consent.max_epsilon);
    consent.max_delta = max_delta.value_or(consent.max_delta);
    if (unless_searchable && consent.allow_search)
      fail(ErrorKind::bad_input, "give --allow-search or --unless-searchable, not both");
    job.settle(source, json);
    const sdk::Client client = connect();
    NumberedRecords input = read_input();
    const sdk::Collection collection = sdk::Collection::open(client, name);
    has_ids = !input.ids.empty();
    // Before any are skipped, so that a record has the same id whether or not --truncate lets others in.
    if (!has_ids) input.ids = choose_ids(collection, input);
    if (source.skip_bad_rows) {
      const auto check = sdk::contribution_check(collection, options);
      input.skip_bad([&](std::size_t index) { check(contribution(input, index)); }, terminal);
    }
    // The SDK would take a column of empty cells for no ids.
    if (!input.ids.empty() && input.ids[0].empty())
      fail(ErrorKind::bad_input, record_name(input.records, 0),
           ": its id is empty. Give every record an id of its own.");
    job.begin(input, [&] { return std::vector{log_digest(collection.info().id)}; });
    if (std::ranges::any_of(input.ids, looks_derived))
      file_notes(collection.info(), where.local, source).add(input.ids);
    job.outwait_outages(where, client);

    std::vector<sdk::Contribution> records;
    for (std::size_t index = 0; index < input.records.size(); ++index) {
      const auto* status = std::ranges::find(kStatuses, job.kept(index).value_or(""));
      if (status != kStatuses.end()) count(input, index, static_cast<sdk::Added>(status - kStatuses.begin()));
    }
    const std::size_t earlier = present += std::exchange(added, 0);
    records.reserve(job.left().size());
    for (const std::size_t index : job.left()) records.push_back(contribution(input, index));
    const auto sink = [&](std::size_t place, sdk::Added outcome) {
      write(input, job.left()[place], outcome);
    };
    try {
      job.run([&] { terminal.say("cost", describe_cost(collection.add(records, sink, options, consent))); });
    } catch (const Error& error) {
      if (added + present + refused > 0 ? !job.has_file() : error.kind() == ErrorKind::unavailable) {
        const char* change = unmatched > 0 ? " with --new-texts in place of --again" : " without --again";
        terminal.say("note", concat(summary(), " so far. Run the same command", again ? change : "",
                                    " to finish: it adds nothing twice."));
      }
      throw;
    }

    json ? terminal.say("done", summary()) : terminal.result(summary() + ".\n");
    if (present > earlier && !has_ids) {
      terminal.say("note",
                   "some of these texts were added before, if only by an attempt that a fault cut short, "
                   "and nothing was added twice. To add the same texts anew, use --again.");
    }
    if (refused > 0)
      fail(ErrorKind::refused, "the collection refused ", refused, " of ",
           counted(input.records.size(), "record"));
    input.report_skipped();
  }
};

struct Remove : CollectionCommand {
  std::vector<std::string> ids;
  std::vector<std::string> flagged_ids;
  std::vector<std::string> subjects;
  sdk::RemoveOptions options;
  std::vector<std::string> wanted;
  Source source;
  Job job{terminal};

  void declare(Command command) {
    declare_collection(command);
    command.rest("ID", ids, "The id of a record to withdraw");
    command.repeated("--id ID", flagged_ids, "The same");
    command.repeated("--subject NAME", subjects, "Withdraw all the records of this subject");
    command.flag("--all-contributors", options.all_contributors,
                 "For the creator: withdraw these ids whoever gave them");
    source.declare_file(command, kRecordIdHelp);
    source.declare_pairs(command);
    source.declare_subjects(command);
    source.declare_skipping(command);
    job.declare(command);
  }

  void take_ids(const NumberedRecords& input) {
    for (std::size_t index = 0; index < input.ids.size(); ++index) {
      if (input.ids[index].empty())
        fail(ErrorKind::bad_input, record_name(input.records, index), ": its id is empty");
      ids.push_back(input.ids[index]);
    }
  }

  /// Also sets `wanted` to the ids of the rows that the file has now. Drawing a key would need room, and the
  /// right to add.
  [[nodiscard]] FileNotes::Withdrawal plan_for(const sdk::Collection& collection,
                                               const NumberedRecords& input, const FileNotes& notes) {
    const IdKeys keys = keys_for(collection, /*create=*/false, /*with_keyed_ids=*/true);
    const Journal journal(collection.info(), where.local, input,
                          keys.own ? derive_ids(keys, input) : std::vector<std::string>());
    wanted = journal.past_ids();
    return notes.plan(held_ids(keys), {wanted.begin(), wanted.end()});
  }

  /// Throws `refused` if a record of the file may remain.
  static void require_whole(const FileNotes::Withdrawal& plan, std::size_t removed) {
    std::string left;
    if (!plan.kept.empty()) {
      left += concat(" The collection still holds ", counted(plan.kept.size(), "record"),
                     " that this file once had and that ", plan.kept.begin()->second,
                     " or another file has added too. --json lists them as kept.");
    }
    if (!plan.unmatched.empty()) {
      left += concat(
          " It cannot be told whether this file once had ", counted(plan.unmatched.size(), "record"),
          " of yours, added without ids by an earlier Tercet, through the SDK, under another TERCET_HOME or "
          "from a pipe or another path. --json lists them as unmatched.");
    }
    if (!left.empty())
      fail(ErrorKind::refused, counted(removed, "record"), " withdrawn.", left,
           " To withdraw any, give its id.");
  }

  void run() {
    ids.insert(ids.end(), flagged_ids.begin(), flagged_ids.end());
    if (!source.input && (source.id_column || source.subject_column || source.column)) {
      fail(ErrorKind::bad_input, "--column, --id-column and --subject-column need --input FILE");
    }
    if (ids.empty() && subjects.empty() && !source.input) {
      fail(ErrorKind::bad_input, "say what to withdraw: ids, --subject NAME or --input FILE");
    }
    job.settle(source, json);
    const sdk::Client client = connect();
    source.ids_only = source.id_column.has_value();
    const NumberedRecords input = source.input ? source.read_records(terminal) : NumberedRecords();
    if (source.id_column) take_ids(input);
    const sdk::Collection collection = sdk::Collection::open(client, name);
    std::optional<FileNotes> notes;
    if (source.input && !source.id_column) notes = file_notes(collection.info(), where.local, source);
    FileNotes::Withdrawal plan = notes ? plan_for(collection, input, *notes) : FileNotes::Withdrawal();
    wanted.insert(wanted.end(), ids.begin(), ids.end());
    job.begin_one({.ids = wanted}, [&] { return std::vector{log_digest(collection.info().id)}; });

    plan.ids.insert(ids.begin(), ids.end());
    const std::vector<std::string> removed =
        collection.remove({plan.ids.begin(), plan.ids.end()}, subjects, options);
    if (notes) notes->forget();
    if (!plan.shared.empty()) {
      terminal.say(
          "note",
          concat(counted(plan.shared.size(), "record"), " also came from ", plan.shared.begin()->second,
                 " or another file. Equal texts are one record, so add that file again to have them back."));
    }
    std::set<std::string> reported(removed.begin(), removed.end());
    std::string lines;
    for (const std::string& id : removed) lines += status_line(id, "removed");
    for (const std::string& id : ids) {
      if (!reported.insert(id).second) continue;
      lines += status_line(id, "absent");
      terminal.say("warning", concat("no record that you may withdraw has the id \"", id, '"'));
    }
    for (const std::string& id : removed) {
      plan.kept.erase(id);
      plan.unmatched.erase(id);
    }
    for (const auto& [id, path] : plan.kept) lines += status_line(id, "kept");
    for (const std::string& id : plan.unmatched) lines += status_line(id, "unmatched");
    // A second run, which finds nothing, must not erase the list of what the first withdrew.
    if (job.is_json() && !lines.empty() && !(removed.empty() && job.left().empty())) job.write_one(lines);
    require_whole(plan, removed.size());
    if (removed.empty()) {
      fail(ErrorKind::bad_input, "nothing was withdrawn from \"", name,
           "\". Those records are gone already, were never there, or are another contributor's.",
           options.all_contributors || ids.empty()
               ? ""
               : " The collection's creator can give --all-contributors.");
    }
    if (!json) terminal.result(concat(counted(removed.size(), "record"), " withdrawn.\n"));
    input.report_skipped();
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
