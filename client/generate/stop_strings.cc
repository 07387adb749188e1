#include "client/generate/stop_strings.h"

#include <algorithm>

#include "core/error.h"
#include "models/tokenizer/unicode.h"

namespace tercet {

void check_stop_strings(std::span<const std::string> stops) {
  for (const std::string& stop : stops) {
    if (stop.empty()) fail(ErrorKind::bad_input, "a stop string is empty, and would end every reply at once");
    // Whole characters can match only at the start of a character, so no cut splits one.
    (void)decode_utf8(stop, "a stop string");
  }
}

std::string StopStrings::add(std::string_view text) {
  if (found_) return "";
  held_ += text;
  std::size_t end = held_.size();
  for (const std::string& stop : stops_) end = std::min(end, held_.find(stop));
  found_ = end < held_.size();

  const auto may_start_one = [&](std::string_view rest) {
    return std::any_of(stops_.begin(), stops_.end(),
                       [&](const std::string& stop) { return stop.starts_with(rest); });
  };
  if (!found_) {
    end = 0;
    while (end < held_.size() && !may_start_one(std::string_view(held_).substr(end))) ++end;
  }
  std::string passed = held_.substr(0, end);
  held_.erase(0, found_ ? held_.size() : end);
  return passed;
}

}  // namespace tercet
