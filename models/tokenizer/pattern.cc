#include "models/tokenizer/pattern.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include <algorithm>
#include <array>

#include "core/error.h"
#include "models/tokenizer/unicode_tables.h"

namespace tercet {
namespace {

// Both are far more than a published pattern takes.
constexpr std::size_t max_pattern_bytes = 1 << 14;
constexpr std::uint32_t max_backtracking_kibibytes = 32 << 10;

std::string error_text(int error) {
  std::array<PCRE2_UCHAR, 256> text{};
  pcre2_get_error_message(error, text.data(), text.size());
  return reinterpret_cast<const char*>(text.data());
}

using MatchData = std::unique_ptr<pcre2_match_data, void (*)(pcre2_match_data*)>;

MatchData new_match(const pcre2_code* code) {
  MatchData match(pcre2_match_data_create_from_pattern(code, nullptr), pcre2_match_data_free);
  ensure(match != nullptr, "out of memory");
  return match;
}

/// `ranges` as they are written between the brackets of a character class.
std::string class_members(std::span<const CodeRange> ranges) {
  std::string members;
  for (const CodeRange& range : ranges) {
    members += concat(std::hex, "\\x{", std::uint32_t{range.first}, "}-\\x{", std::uint32_t{range.last}, "}");
  }
  return members;
}

/// Gives letters, numbers and spaces the classes that `tokenizers` has for them rather than PCRE2's older
/// ones.
std::string translate(std::string_view expression) {
  const std::string space = class_members(unicode_tables::white_space);
  const std::array<std::pair<std::string_view, std::string>, 3> classes{
      {{"\\p{L}", "\\p{L}" + class_members(unicode_tables::recent_letters)},
       {"\\p{N}", "\\p{N}" + class_members(unicode_tables::recent_numbers)},
       {"\\s", space}}};
  std::string result;
  bool in_class = false;
  while (!expression.empty()) {
    const auto* known =
        std::ranges::find_if(classes, [&](const auto& entry) { return expression.starts_with(entry.first); });
    if (known != classes.end()) {
      result += in_class ? known->second : concat('[', known->second, ']');
      expression.remove_prefix(known->first.size());
      continue;
    }
    const std::string_view item = expression.substr(0, expression.front() == '\\' ? 2 : 1);
    if (item == "\\h" || item == "\\H" || (in_class && (item == "[" || expression.starts_with("&&")))) {
      fail(ErrorKind::bad_input, "the tokenizer's pattern is not supported: it has \"",
           expression.substr(0, 2), "\"", in_class ? " in a character class." : ".");
    }
    if (item == "[" || item == "]") in_class = item == "[";
    result += item == "\\S" && !in_class ? concat("[^", space, ']') : std::string(item);
    expression.remove_prefix(item.size());
  }
  return result;
}

}  // namespace

Pattern::Pattern(const std::string& expression) : code_(nullptr, pcre2_code_free) {
  if (expression.size() > max_pattern_bytes) {
    fail(ErrorKind::bad_input, "the tokenizer's pattern is not supported: it is longer than ",
         max_pattern_bytes, " bytes.");
  }
  int error = 0;
  PCRE2_SIZE position = 0;
  const std::string translated = translate(expression);
  code_.reset(pcre2_compile(reinterpret_cast<PCRE2_SPTR>(translated.data()), translated.size(),
                            PCRE2_UTF | PCRE2_UCP | PCRE2_MULTILINE | PCRE2_NEVER_BACKSLASH_C, &error,
                            &position, nullptr));
  if (!code_) fail(ErrorKind::bad_input, "the tokenizer's pattern is malformed: ", error_text(error));
  pcre2_jit_compile(code_.get(), PCRE2_JIT_COMPLETE);  // Where this fails, matching is only slower.
}

std::vector<TextView> Pattern::split(TextView text) const {
  const MatchData match = new_match(code_.get());
  const std::unique_ptr<pcre2_match_context, void (*)(pcre2_match_context*)> limits(
      pcre2_match_context_create(nullptr), pcre2_match_context_free);
  ensure(limits != nullptr, "out of memory");
  pcre2_set_heap_limit(limits.get(), max_backtracking_kibibytes);
  const Utf8Word subject(text);
  std::vector<TextView> words;
  std::size_t done = 0;
  const auto cut_at = [&](std::size_t byte) {
    const std::size_t begin = done;
    while (subject.starts[done] < byte) ++done;
    if (done > begin) words.push_back(text.subspan(begin, done - begin));
  };
  while (done < text.size()) {
    // Checking the UTF-8 again for each match would take quadratic time.
    const int status =
        pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(subject.bytes.data()), subject.bytes.size(),
                    subject.starts[done], PCRE2_NO_UTF_CHECK | PCRE2_NOTEMPTY, match.get(), limits.get());
    if (status == PCRE2_ERROR_NOMATCH) break;
    if (status < 0) fail(ErrorKind::bad_input, "cannot split the text into words: ", error_text(status));
    const PCRE2_SIZE* bounds = pcre2_get_ovector_pointer(match.get());
    cut_at(bounds[0]);
    cut_at(bounds[1]);
  }
  cut_at(subject.bytes.size());
  return words;
}

bool Pattern::matches(char32_t code) const {
  std::string subject;
  append_utf8(subject, code);
  return pcre2_match(code_.get(), reinterpret_cast<PCRE2_SPTR>(subject.data()), subject.size(), 0,
                     PCRE2_NOTEMPTY, new_match(code_.get()).get(), nullptr) >= 0;
}

}  // namespace tercet
