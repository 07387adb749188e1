#include "models/checked_json.h"

#include "core/nesting.h"
#include "core/small_file.h"

namespace tercet {
namespace {

constexpr int max_depth = 64;

}  // namespace

nlohmann::json parse_checked_json(std::string_view text, const std::string& place, const char* skipped) {
  if (nests_deeper_than(text, max_depth)) {
    fail(ErrorKind::bad_input, place, " is malformed: it nests more than ", max_depth, " levels deep");
  }
  using Json = nlohmann::json;
  const Json::parser_callback_t keeps = [&](int depth, Json::parse_event_t event, const Json& key) {
    return depth != 1 || event != Json::parse_event_t::key || key != skipped;
  };
  return reading_json(place, [&] { return Json::parse(text, skipped != nullptr ? keeps : nullptr); });
}

nlohmann::json read_checked_json(const std::filesystem::path& file) {
  return parse_checked_json(read_small_file(file, max_json_mebibytes), file.string());
}

std::string json_error_text(const nlohmann::json::exception& error) {
  std::string_view text = error.what();
  if (const auto prefix = text.find("] "); prefix != std::string_view::npos) text.remove_prefix(prefix + 2);
  // What follows "last read" is raw content, of any length and not always printable.
  return std::string(text.substr(0, text.find("; last read")));
}

}  // namespace tercet
