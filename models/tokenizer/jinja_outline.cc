#include "models/tokenizer/jinja_outline.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "models/tokenizer/unicode.h"

namespace tercet {
namespace {

std::string_view take(std::string_view& source, std::size_t count) {
  const std::string_view taken = source.substr(0, count);
  source.remove_prefix(taken.size());
  return taken;
}

/// Jinja reads every line ending as a line feed.
std::string with_line_feeds(std::string_view source) {
  if (source.starts_with("\xef\xbb\xbf")) source.remove_prefix(3);
  std::string text;
  for (std::size_t at = 0; at < source.size(); ++at) {
    if (source.substr(at, 2) != "\r\n") text += source[at] == '\r' ? '\n' : source[at];
  }
  return text;
}

/// Reads what follows a backslash.
void read_escape(std::string_view& source, std::string& text) {
  const std::string_view letter = take(source, 1);
  if (letter == "u" || letter == "x") {
    const std::string_view digits = take(source, letter == "u" ? 4 : 2);
    std::uint16_t code = 0;
    std::from_chars(digits.data(), digits.data() + digits.size(), code, 16);
    append_utf8(text, code);
  } else if (const std::size_t known = std::string_view("nrt\\'\"").find(letter);
             known != std::string::npos) {
    text += "\n\r\t\\'\""[known];
  } else if (letter != "\n") {
    text.append("\\").append(letter);
  }
}

std::string read_string(std::string_view& source, std::string_view quote) {
  std::string text;
  for (std::string_view next; !(next = take(source, 1)).empty() && next != quote;) {
    if (next == "\\") {
      read_escape(source, text);
    } else {
      text += next;
    }
  }
  return text;
}

}  // namespace

JinjaOutline::JinjaOutline(std::string_view source) {
  const std::string normalized = with_line_feeds(source);
  source = normalized;
  std::string text;
  const auto end_text = [&] {
    if (!text.empty()) literals_.push_back({"", std::exchange(text, {})});
  };
  while (!source.empty()) {
    if (source.starts_with("{#")) {
      take(source, source.find("#}"));
      take(source, 2);
    } else if (source.starts_with("{{") || source.starts_with("{%")) {
      end_text();
      const std::string_view end = take(source, 2) == "{{" ? "}}" : "%}";
      read_tag(source, end);
    } else {
      text += take(source, 1);
    }
  }
  end_text();
}

void JinjaOutline::read_tag(std::string_view& source, std::string_view end) {
  std::string code;
  while (!source.empty() && !source.starts_with(end)) {
    const std::string_view next = take(source, 1);
    if (next == "'" || next == "\"") {
      const Literal& literal =
          literals_.emplace_back(Literal{std::exchange(code, {}), read_string(source, next)});
      code_ += literal.code_before + '\'' + literal.text + '\'';
    } else if (next != " " && next != "\n" && next != "\t") {
      code += next;
    }
  }
  take(source, end.size());
  code_ += code + '\n';
}

bool JinjaOutline::writes(std::string_view text) const {
  return std::ranges::any_of(
      literals_, [&](const Literal& literal) { return literal.text.find(text) != std::string::npos; });
}

}  // namespace tercet
