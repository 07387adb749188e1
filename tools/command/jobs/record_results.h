#pragma once

#include "tools/command/jobs/job.h"
#include "tools/command/json.h"

namespace tercet {

/// What the commands with a result for each record have in common: the records, the job, and the row and id
/// that mark each result. An index is among all the records, and a place among those that are left to do.
class RecordResults {
 public:
  explicit RecordResults(Terminal& terminal) : job(terminal) {}

  [[nodiscard]] std::optional<std::string> id(std::size_t index) const;

  [[nodiscard]] std::string to_json(std::size_t index, Json result) const;

  /// A line of a table, whose `header` names these cells.
  std::string to_csv(std::size_t index, const std::string& header, std::vector<std::string> cells);

  /// What a line of plain text starts with.
  [[nodiscard]] std::string margin(std::size_t index) const;

  /// Takes a result by its place, and writes what `show` makes of it and its index.
  template <class Result>
  sdk::Sink<Result> sink(std::function<std::string(std::size_t index, const Result&)> show) {
    return [this, show = std::move(show)](std::size_t place, const Result& result) {
      job.write(job.left()[place], show(job.left()[place], result));
    };
  }

  NumberedRecords input;
  Job job;
};

}  // namespace tercet
