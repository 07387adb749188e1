#include "tools/command/jobs/record_results.h"

#include "tools/command/csv.h"
#include "tools/command/text.h"

namespace tercet {

std::optional<std::string> RecordResults::id(std::size_t index) const {
  return input.ids.empty() ? std::nullopt : std::optional(input.ids[index]);
}

std::string RecordResults::to_json(std::size_t index, Json result) const {
  result["row"] = input.rows[index];
  if (!input.ids.empty()) result["id"] = input.ids[index];
  return json_line(result);
}

std::string RecordResults::to_csv(std::size_t index, const std::string& header,
                                  std::vector<std::string> cells) {
  job.write_header((input.ids.empty() ? "row," : "row,id,") + header + '\n');
  if (!input.ids.empty()) cells.insert(cells.begin(), csv_text(input.ids[index]));
  cells.insert(cells.begin(), std::to_string(input.rows[index]));
  return csv_line(cells);
}

std::string RecordResults::margin(std::size_t index) const {
  return input.ids.empty() ? "" : printable(input.ids[index]) + '\t';
}

}  // namespace tercet
