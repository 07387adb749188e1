#include "tools/command/csv.h"

#include <array>
#include <charconv>

#include "tools/command/text.h"

namespace tercet {
namespace {

/// A table may be printed long after it was stored. A CR before an LF harms no terminal.
std::string without_escapes(std::string_view text) {
  std::string shown;
  for (std::size_t end = 0; (end = text.find("\r\n")) != std::string_view::npos; text.remove_prefix(end + 2))
    shown += printable_prose(text.substr(0, end)) + "\r\n";
  return shown + printable_prose(text);
}

}  // namespace

std::string csv_text(std::string_view text) {
  std::string cell = "\"";
  bool may_start = true;
  for (const char character : without_escapes(text)) {
    const auto is_among = [&](std::string_view set) { return set.find(character) != std::string_view::npos; };
    if (may_start && is_among("=+-@")) cell += '\'';
    cell.append(character == '"' ? 2 : 1, character);
    may_start = is_among(";\t\r\n") || (may_start && is_among(" \""));
  }
  return cell + '"';
}

std::string csv_number(double value) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), static_cast<float>(value)).ptr};
}

std::string csv_line(const std::vector<std::string>& cells) {
  return join(cells, ",") + '\n';
}

}  // namespace tercet
