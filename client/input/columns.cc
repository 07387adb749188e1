#include "client/input/columns.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "core/error.h"

namespace tercet {

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\n\r\f\v";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::string fold_case(std::string_view text) {
  const std::string terminated(text);
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> folded(
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(terminated.c_str())), std::free);
  return folded ? reinterpret_cast<const char*>(folded.get()) : terminated;
}

std::vector<std::string_view> split_lines(std::string_view text) {
  std::vector<std::string_view> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(lines.back().size() + 1, text.size()));
  }
  return lines;
}

std::vector<std::size_t> match_columns(std::span<const std::string> names, std::string_view wanted) {
  const std::string folded = fold_case(trim(wanted));
  std::vector<std::size_t> exact;
  std::vector<std::size_t> similar;
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (trim(names[index]) == wanted) exact.push_back(index);
    if (trim(fold_case(names[index])) == folded) similar.push_back(index);
  }
  return exact.empty() ? similar : exact;
}

std::size_t require_column(std::span<const std::string> names, std::string_view wanted,
                           std::string_view place, std::string_view flag) {
  const std::vector<std::size_t> matches = match_columns(names, wanted);
  if (matches.size() == 1) return matches.front();
  if (!matches.empty()) {
    fail(ErrorKind::bad_input, place, " has ", matches.size(), " columns called \"", wanted,
         "\". Rename all but one.");
  }
  std::string found;
  for (const std::string& name : names) {
    if (!trim(name).empty()) found += concat(found.empty() ? "" : ", ", trim(name));
  }
  fail(ErrorKind::bad_input, place, " has no column \"", wanted, "\" (found: ", found, "). Choose one with ",
       flag, ".");
}

}  // namespace tercet
