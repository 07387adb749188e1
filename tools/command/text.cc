#include "tools/command/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <iomanip>

#include "core/error.h"

namespace tercet {
namespace {

bool steers_terminal(utf8proc_int32_t character) {
  const bool is_control = character < 0x20 || (character >= 0x7F && character < 0xA0);
  return is_control || (character >= 0x2028 && character <= 0x202E) ||
         (character >= 0x2066 && character <= 0x2069);
}

std::string escape(char letter, int digits, int value) {
  return concat('\\', letter, std::hex, std::setfill('0'), std::setw(digits), value);
}

}  // namespace

std::string printable(std::string_view text, std::size_t most) {
  std::string shown;
  for (std::size_t count = 0; !text.empty(); ++count) {
    if (count == most) return shown + "...";
    utf8proc_int32_t character = 0;
    const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                       static_cast<utf8proc_ssize_t>(text.size()), &character);
    if (size < 0) {
      shown += escape('x', 2, static_cast<unsigned char>(text.front()));
    } else if (character == '\n' || character == '\t') {
      shown += character == '\n' ? "\\n" : "\\t";
    } else if (steers_terminal(character)) {
      shown += escape('u', 4, character);
    } else {
      shown += text.substr(0, size);
    }
    text.remove_prefix(std::max<utf8proc_ssize_t>(size, 1));
  }
  return shown;
}

std::string printable_prose(std::string_view text) {
  std::string shown;
  for (std::size_t end = 0; (end = text.find_first_of("\n\t")) != std::string_view::npos;
       text.remove_prefix(end + 1)) {
    shown += printable(text.substr(0, end)) + text[end];
  }
  return shown + printable(text);
}

std::string decimal(double value, int decimals) {
  return concat(std::fixed, std::setprecision(decimals), value);
}

std::string byte_size(std::uint64_t bytes) {
  constexpr std::array<const char*, 7> kUnits = {" B", " kB", " MB", " GB", " TB", " PB", " EB"};
  auto value = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; value >= 999.5; ++unit) value /= 1000;
  const int decimals = value < 9.995 ? 2 : value < 99.95 ? 1 : 0;
  return decimal(value, unit == 0 ? 0 : decimals) + kUnits.at(unit);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return concat(count, ' ', noun, count == 1 ? "" : "s");
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (const std::string& part : parts) text.append(&part == parts.data() ? "" : separator).append(part);
  return text;
}

std::string describe_cost(const sdk::Cost& cost) {
  std::string time = decimal(cost.seconds, cost.seconds < 1 ? 3 : 2) + " s";
  if (cost.bytes == 0) return time;
  return concat(time, ", ", byte_size(cost.bytes), " (", byte_size(cost.online_bytes), " online), ",
                counted(cost.rounds, "round"));
}

std::string format_table(const std::vector<std::vector<std::string>>& rows) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t column = 0; column < row.size(); ++column) {
      widths[column] = std::max(widths[column], printable(row[column]).size());
    }
  }
  std::string table;
  for (const auto& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      const std::string cell = printable(row[column]);
      table += cell;
      if (column + 1 < row.size()) table.append(widths[column] - cell.size() + 2, ' ');
    }
    table.erase(table.find_last_not_of(' ') + 1);
    table += '\n';
  }
  return table;
}

}  // namespace tercet
