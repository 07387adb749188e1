#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tools/command/interrupt.h"
#include "tools/command/jobs/result_file.h"
#include "tools/command/jobs/source.h"
#include "tools/command/where.h"

namespace tercet {

/// Takes a command's results, as they finish, to the file of --output or in their order to stdout, and loses
/// none of them to a failure or to Ctrl-C. A command calls declare(), settle(), a begin() and run(), in turn.
class Job {
 public:
  /// Runner::fingerprints(), or the like for what else the results come from. Only --output calls it.
  using Fingerprints = std::function<std::vector<std::string>()>;
  static Fingerprints of(const sdk::Model& model);

  explicit Job(Terminal& terminal) : terminal_(terminal) {}

  void declare(Command command);

  /// Chooses the format from the flags, of which `csv` is absent where the command has none. Throws bad_input
  /// for a file that it must not write.
  void settle(const Source& source, bool json, std::optional<bool> csv = std::nullopt);

  [[nodiscard]] bool is_json() const { return is_json_; }
  [[nodiscard]] bool is_csv() const { return is_csv_; }
  [[nodiscard]] bool has_file() const { return output_.has_value(); }
  [[nodiscard]] bool resumes() const { return output_ && ResultFile::is_begun(*output_); }

  /// Has a result for each record of `input`, which must outlive it.
  void begin(const NumberedRecords& input, const Fingerprints& model);

  /// Has one result, with the index 0, for all of `input`.
  void begin_one(const NumberedRecords& input, const Fingerprints& model);

  /// In place of run(): writes that result, over any that an earlier run wrote.
  void write_one(const std::string& text) {
    run([&] { write(0, text); });
  }

  /// For a job of --output or of several records from --input, once its cluster has answered.
  void outwait_outages(const Where& where, const sdk::Client& client) const;

  /// The indices of the results that the file lacks, and their records.
  [[nodiscard]] const std::vector<std::size_t>& left() const { return left_; }
  [[nodiscard]] const std::vector<sdk::Record>& records_left() const;

  /// The indices of the results that the file has, in its order.
  [[nodiscard]] std::vector<std::size_t> written() const;

  /// What came with a result that an earlier run wrote. Absent if there is no such result.
  [[nodiscard]] std::optional<std::string> kept(std::size_t index) const;

  /// Calls `work`, which writes the results, and completes the file. From the first result on, Ctrl-C cancels
  /// it. If it throws, the results that were waiting for their turn are printed first.
  void run(const std::function<void()>& work);

  /// The first line of a table, before any write().
  void write_header(const std::string& line);

  /// `text` is whole lines, and `kept` a few words.
  void write(std::size_t index, std::string text, const std::string& kept = "");

  /// write(), for a result that a later one is to replace. Stdout gets it only if the job ends before that.
  void write_for_now(std::size_t index, std::string text, const std::string& kept);

  /// For text that is printed as it comes: the index whose turn it is on stdout. Ctrl-C is caught from now
  /// on.
  std::size_t turn();

 private:
  struct Waiting {
    std::string text;
    bool is_final = false;
  };

  void open(const NumberedRecords& input, const Fingerprints& model, std::size_t results);
  void take(std::size_t index, Waiting result, const std::string& kept);
  void print(const std::string& text);
  void salvage();

  Terminal& terminal_;
  std::optional<Command> command_;
  std::optional<std::string> output_;
  bool is_json_ = false;
  bool is_csv_ = false;
  bool reads_input_ = false;

  const NumberedRecords* input_ = nullptr;
  std::size_t results_ = 0;
  std::vector<std::size_t> left_;
  std::vector<sdk::Record> records_left_;  ///< Empty if none is done.
  std::optional<ResultFile> file_;

  std::optional<std::string> header_;  ///< Empty once it has been written.
  std::size_t turn_ = 0;
  std::map<std::size_t, Waiting> waiting_;
  std::stop_source stop_;
  std::optional<Interrupt> interrupt_;
};

}  // namespace tercet
