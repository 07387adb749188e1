#include "tools/command/jobs/job.h"

#include <algorithm>
#include <array>

#include "client/model_state.h"
#include "core/digest.h"
#include "core/error.h"
#include "core/files.h"
#include "tools/command/text.h"
#include "tools/input/columns.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

constexpr double kOutageSeconds = 3600;

/// Flags that change no result, or only through the records, the model or the format. Any other is a setting.
constexpr auto kFreeFlags = std::to_array<std::string_view>(
    {"--batch-tokens", "--cluster", "--column", "--csv", "--device", "--encoding", "--format", "--id-column",
     "--input", "--json", "--model", "--multiline", "--output", "--pair-column", "--patience",
     "--skip-bad-rows", "--subject-column", "--timeout", "--wait-when-busy"});

// The file has a slot for a table's header, and then one for each result.
constexpr std::size_t kHeaderSlot = 0;

std::size_t slot_of(std::size_t index) {
  return index + 1;
}

// Logs are stored, so how these digests are made never changes.

void add_field(Sha256& hash, const std::string& field) {
  hash.add(std::to_string(field.size()) + ':').add(field);
}

std::string digest_of(const NumberedRecords& input) {
  Sha256 hash;
  const auto add_list = [&](const auto& list, const auto& to_field) {
    add_field(hash, std::to_string(list.size()));
    for (const auto& each : list) add_field(hash, std::invoke(to_field, each));
  };
  add_list(input.records, &sdk::Record::text);
  add_list(input.records, [](const sdk::Record& record) { return record.pair ? '+' + *record.pair : ""; });
  add_list(input.rows, [](std::size_t row) { return std::to_string(row); });
  add_list(input.ids, std::identity());
  add_list(input.subjects, std::identity());
  return to_hex(hash.finish());
}

std::map<std::string, std::string> settings_of(const Command& command, bool is_csv) {
  std::map<std::string, std::string> settings = {{"command", command.name()},
                                                 {"format", is_csv ? "csv" : "json"}};
  for (const auto& [flag, values] : command.given()) {
    if (std::ranges::count(kFreeFlags, flag) > 0) continue;
    Sha256 hash;
    for (const std::string& value : values) add_field(hash, flag == "--profile" ? read_file(value) : value);
    settings[flag] = to_hex(hash.finish());
  }
  return settings;
}

void refuse_input_as_output(const Source& source, const fs::path& output) {
  std::error_code unknown;
  const fs::path input = source.input == "-" ? "/dev/stdin" : source.input.value_or("");
  for (fs::path place = fs::weakly_canonical(fs::absolute(output, unknown), unknown);
       place.has_relative_path(); place = place.parent_path()) {
    if (!fs::equivalent(place, input, unknown)) continue;
    fail(ErrorKind::bad_input, "--output ", output.string(),
         source.is_folder() ? " is inside the folder of --input, and would be read as a text"
                            : " is the input",
         ". Choose another.");
  }
}

}  // namespace

Job::Fingerprints Job::of(const sdk::Model& model) {
  return [model] { return sdk::Internals::of(model).runner().fingerprints(); };
}

void Job::declare(Command command) {
  command_ = command;
  command.option("--output FILE", output_,
                 "Write the results there as they finish. The same command goes on from what the file has");
}

void Job::settle(const Source& source, bool json, std::optional<bool> csv) {
  if (json && csv == true) fail(ErrorKind::bad_input, "give --json or --csv, not both");
  if (output_ == "-") output_.reset();
  const bool names_csv = output_ && !json && fold_case(fs::path(*output_).extension().string()) == ".csv";
  if (names_csv && !csv)
    fail(ErrorKind::bad_input, "this command writes no CSV. Give an --output such as results.jsonl.");
  is_csv_ = csv == true || names_csv;
  is_json_ = json || (output_ && !is_csv_);
  reads_input_ = source.input.has_value();
  if (!output_) return;
  refuse_input_as_output(source, *output_);
  ResultFile::check(*output_);
}

void Job::open(const NumberedRecords& input, const Fingerprints& model, std::size_t results) {
  results_ = results;
  if (output_)
    file_.emplace(*output_, JobIdentity{model(), digest_of(input), settings_of(*command_, is_csv_)},
                  slot_of(results));
  for (std::size_t index = 0; index < results; ++index) {
    if (!kept(index)) left_.push_back(index);
  }
}

void Job::begin(const NumberedRecords& input, const Fingerprints& model) {
  input_ = &input;
  open(input, model, input.records.size());
  if (left_.size() == results_) return;
  terminal_.say("note",
                concat(*output_, " has ", results_ - left_.size(), " of ", counted(results_, "result"),
                       " already", left_.empty() ? ". Delete it to run the job again." : ""));
  for (const std::size_t index : left_) records_left_.push_back(input.records[index]);
}

void Job::begin_one(const NumberedRecords& input, const Fingerprints& model) {
  open(input, model, 1);
}

void Job::outwait_outages(const Where& where, const sdk::Client& client) const {
  const bool is_long = output_ || (reads_input_ && (input_ == nullptr || results_ > 1));
  if (is_long && !where.clusters.empty() && !where.faults.patience)
    sdk::Internals::of(client).trios().outwait_outages(kOutageSeconds);
}

const std::vector<sdk::Record>& Job::records_left() const {
  return left_.size() == results_ ? input_->records : records_left_;
}

std::vector<std::size_t> Job::written() const {
  std::vector<std::size_t> indices;
  for (std::size_t index = 0; index < results_; ++index) {
    if (kept(index)) indices.push_back(index);
  }
  std::ranges::sort(indices, {}, [&](std::size_t index) { return file_->offset(slot_of(index)); });
  return indices;
}

std::optional<std::string> Job::kept(std::size_t index) const {
  if (!file_ || !file_->has(slot_of(index))) return std::nullopt;
  return file_->kept(slot_of(index));
}

void Job::run(const std::function<void()>& work) {
  const auto stop_if_interrupted = [&] {
    const bool happened = interrupt_ && interrupt_->happened();
    interrupt_.reset();
    if (happened) throw Interrupted();
  };
  try {
    const Cancellable cancellable(stop_.get_token());
    work();
  } catch (const OutputClosed&) {
    throw;
  } catch (...) {
    salvage();
    stop_if_interrupted();
    throw;
  }
  if (file_) file_->finish();
  stop_if_interrupted();
}

void Job::salvage() {
  std::size_t done = turn_ + waiting_.size();
  for (const auto& [index, result] : waiting_) {
    // Plain text has no row numbers, so each missing result leaves an empty line.
    const std::size_t missing = is_json_ || is_csv_ || !result.is_final ? 0 : index - turn_;
    print(std::string(missing, '\n') + result.text);
    turn_ = index + 1;
  }
  for (std::size_t index = 0; index < results_; ++index) done += kept(index) ? 1 : 0;
  if (done == 0 || done == results_) return;
  const std::string part = concat(done, " of ", counted(results_, "result"));
  terminal_.say("note",
                file_ ? concat(*output_, " has ", part, ". Run the same command to go on.")
                      : concat("printed ", part, ". With --output FILE, a job goes on where it stopped."));
}

void Job::write_header(const std::string& line) {
  if (header_) return;
  header_ = line;
  if (file_) file_->write(kHeaderSlot, line, "");
}

void Job::write(std::size_t index, std::string text, const std::string& kept) {
  take(index, {std::move(text), true}, kept);
}

void Job::write_for_now(std::size_t index, std::string text, const std::string& kept) {
  take(index, {std::move(text), false}, kept);
}

std::size_t Job::turn() {
  // Until then Ctrl-C ends the program at once, and local parties notice that by themselves.
  if (!interrupt_) interrupt_.emplace(stop_);
  return turn_;
}

void Job::take(std::size_t index, Waiting result, const std::string& kept) {
  turn();
  if (file_) return file_->write(slot_of(index), result.text, kept);
  waiting_[index] = std::move(result);
  while (waiting_.contains(turn_) && waiting_[turn_].is_final) print(waiting_.extract(turn_++).mapped().text);
}

void Job::print(const std::string& text) {
  terminal_.result(header_ ? std::exchange(*header_, "") + text : text);
}

}  // namespace tercet
