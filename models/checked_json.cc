#include "models/checked_json.h"

namespace tercet {
namespace {

constexpr int max_depth = 64;

bool nested_too_deeply(std::string_view text) {
  int depth = 0;
  bool quoted = false;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"') {
      quoted = !quoted;
    } else if (quoted) {
      if (c == '\\') ++i;
    } else if (c == '[' || c == '{') {
      if (++depth > max_depth) return true;
    } else if ((c == ']' || c == '}') && depth > 0) {
      --depth;
    }
  }
  return false;
}

}  // namespace

nlohmann::json parse_checked_json(std::string_view text, const std::string& place) {
  if (nested_too_deeply(text)) {
    fail(ErrorKind::bad_input, place, " is malformed: it nests more than ", max_depth, " levels deep");
  }
  return reading_json(place, [&] { return nlohmann::json::parse(text); });
}

std::string json_error_text(const nlohmann::json::exception& error) {
  std::string_view text = error.what();
  if (const auto prefix = text.find("] "); prefix != std::string_view::npos) text.remove_prefix(prefix + 2);
  // What follows "last read" is raw content, of any length and not always printable.
  return std::string(text.substr(0, text.find("; last read")));
}

}  // namespace tercet
