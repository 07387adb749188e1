#include "client/command/csv.h"

#include <array>
#include <charconv>

#include "client/command/text.h"

namespace tercet {

std::string csv_text(std::string_view text) {
  std::string cell = "\"";
  bool may_start = true;
  for (const char character : text) {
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
