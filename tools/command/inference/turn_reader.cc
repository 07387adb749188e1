#include "tools/command/inference/turn_reader.h"

#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <iterator>
#include <sstream>

namespace tercet {
namespace {

/// UTF-16 and UTF-32 cannot be cut into lines before they are decoded.
bool is_wide(const std::string& line) {
  return line.starts_with("\xFF\xFE") || line.starts_with("\xFE\xFF") || line.find('\0') != std::string::npos;
}

}  // namespace

TurnReader::TurnReader(Terminal& terminal, std::string encoding)
    : terminal_(terminal), decoding_{std::move(encoding)}, is_interactive_(isatty(STDIN_FILENO) != 0) {}

std::optional<std::string> TurnReader::next() {
  while (turns_.empty()) {
    if (is_interactive_) terminal_.ask("> ");
    if (read_more()) continue;
    if (is_interactive_) terminal_.ask("\n");
    return std::nullopt;
  }
  std::string turn = std::move(turns_.front());
  turns_.pop_front();
  return turn;
}

bool TurnReader::read_more() {
  std::string bytes;
  if (!std::getline(std::cin, bytes)) return false;
  if (!is_interactive_ && is_wide(bytes) && !std::cin.eof()) {
    bytes.append("\n").append(std::istreambuf_iterator<char>(std::cin), {});
  }
  std::string text = decode_text(bytes, "standard input", decoding_);
  ++decoding_.first_line;
  std::replace(text.begin(), text.end(), '\r', '\n');
  std::istringstream lines(text);
  for (std::string line; std::getline(lines, line);) {
    if (line.find_first_not_of(" \t") != std::string::npos) turns_.push_back(line);
  }
  return true;
}

}  // namespace tercet
