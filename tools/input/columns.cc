#include "tools/input/columns.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <memory>

#include "core/error.h"
#include "core/text.h"

namespace tercet {
namespace {

/// In bytes. Composing takes time in the square of a run of accents.
constexpr std::size_t kLongestName = 256;

constexpr std::size_t kLongestList = 1000;

}  // namespace

std::string fold_case(std::string_view text) {
  std::string terminated(text);
  if (text.size() > kLongestName) return terminated;
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> folded(
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(terminated.c_str())), std::free);
  return folded ? reinterpret_cast<const char*>(folded.get()) : terminated;
}

std::string_view take_line(std::string_view& text) {
  const std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

std::vector<std::size_t> match_columns(std::span<const std::string> names, std::string_view wanted) {
  std::vector<std::size_t> matches;
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (trim(names[index]) == wanted) matches.push_back(index);
  }
  if (!matches.empty()) return matches;
  const std::string folded = fold_case(trim(wanted));
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (trim(fold_case(trim(names[index]))) == folded) matches.push_back(index);
  }
  return matches;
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
    if (trim(name).empty()) continue;
    const bool fits = found.size() + name.size() <= kLongestList;
    found += concat(found.empty() ? "" : ", ", fits ? trim(name) : "...");
    if (!fits) break;
  }
  fail(ErrorKind::bad_input, place, " has no column \"", wanted, "\" (found: ", found, "). Choose one with ",
       flag, ".");
}

}  // namespace tercet
