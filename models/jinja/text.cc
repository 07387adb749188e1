#include "models/jinja/text.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <bit>

#include "models/tokenizer/unicode.h"

namespace tercet::jinja {
namespace {

constexpr std::size_t kLongestEscape = 6;
constexpr std::size_t kLongestQuotation = 300;

utf8proc_category_t category(char32_t code) {
  return utf8proc_category(static_cast<utf8proc_int32_t>(code));
}

/// Whether the nearest character of `range` that case does not ignore is a cased letter.
template <class Iterator>
bool meets_cased(Budget& budget, Iterator at, const Iterator& end) {
  for (; at != end; ++at) {
    budget.spend();
    const utf8proc_category_t kind = category(at->code);
    const bool is_ignored = kind == UTF8PROC_CATEGORY_MN || kind == UTF8PROC_CATEGORY_ME ||
                            kind == UTF8PROC_CATEGORY_CF || kind == UTF8PROC_CATEGORY_LM ||
                            kind == UTF8PROC_CATEGORY_SK ||
                            std::u32string_view(U"'.:\u00b7\u0387\u2018\u2019").find(at->code) != kNowhere;
    if (!is_ignored) return kind >= UTF8PROC_CATEGORY_LU && kind <= UTF8PROC_CATEGORY_LT;
  }
  return false;
}

std::u32string lower(Budget& budget, View text, std::size_t at) {
  const char32_t code = text[at].code;
  if (code == U'\u0130') return U"i\u0307";
  if (code == U'\u03a3' && meets_cased(budget, text.rend() - at, text.rend()) &&
      !meets_cased(budget, text.begin() + at + 1, text.end()))
    return U"\u03c2";
  return {static_cast<char32_t>(utf8proc_tolower(static_cast<utf8proc_int32_t>(code)))};
}

std::u32string upper(char32_t code, bool as_title) {
  if (code == U'\u00df') return as_title ? U"Ss" : U"SS";
  const auto point = static_cast<utf8proc_int32_t>(code);
  std::array<utf8proc_int32_t, 4> folded{};
  if (category(code) == UTF8PROC_CATEGORY_LU && !as_title) return {code};
  if (utf8proc_decompose_char(point, folded.data(), folded.size(), UTF8PROC_CASEFOLD, nullptr) > 1)
    unsupported("the upper case of a ligature or the like");
  return {static_cast<char32_t>(as_title ? utf8proc_totitle(point) : utf8proc_toupper(point))};
}

bool is_escape(View old, View with) {
  if (old.size() != 1 || with.empty() || with.size() > kLongestEscape) return false;
  const char32_t code = old[0].code;
  return code < 0x80 && code != U' ' && !is_word_character(code);
}

}  // namespace

Text make_text(Budget& budget, std::string_view utf8, Origin origin) {
  Text text(budget);
  text.reserve(utf8.size());
  append(text, utf8, origin);
  return text;
}

Text make_text(Budget& budget, View text) {
  return {text.begin(), text.end(), budget};
}

void append(Text& text, std::string_view utf8, Origin origin) {
  budget_of(text).scan(utf8.size());
  for (const unsigned char byte : utf8) {
    if ((byte & 0xc0) == 0x80) {
      text.back().code = text.back().code << 6 | (byte & 0x3f);
    } else {
      text.push_back({static_cast<char32_t>(byte & (0x7f >> std::countl_one(byte))), origin});
    }
  }
}

void append(Text& text, View more) {
  text.insert(text.end(), more.begin(), more.end());
}

void append_escape(Text& text, Char character, std::string_view spelling, Change change) {
  for (std::size_t at = 0; at < spelling.size(); ++at)
    text.push_back({static_cast<char32_t>(spelling[at]), character.origin.after(change, at > 0)});
}

std::string to_utf8(View text) {
  std::string bytes;
  for (const Char& character : text) append_utf8(bytes, character.code);
  return bytes;
}

std::string own_words(View text) {
  std::string words;
  for (const Char& character : text.first(std::min(text.size(), kLongestQuotation))) {
    if (character.origin.source == 0) {
      words += is_printable(character.code) ? to_utf8({&character, 1}) : " ";
    } else if (!words.ends_with("...")) {
      words += "...";
    }
  }
  return words;
}

bool equals(View text, std::string_view ascii) {
  return std::ranges::equal(text, ascii,
                            [](Char left, char right) { return left.code == static_cast<char32_t>(right); });
}

bool is_space(char32_t code) {
  return (code >= 0x1c && code <= 0x20) || is_white_space(code);
}

bool is_printable(char32_t code) {
  const utf8proc_category_t kind = category(code);
  return code == U' ' || (kind != UTF8PROC_CATEGORY_CN && kind < UTF8PROC_CATEGORY_ZS);
}

std::size_t find(Budget& budget, View text, View wanted, std::size_t from) {
  for (std::size_t at = from; at + wanted.size() <= text.size(); ++at) {
    const auto differs = std::mismatch(wanted.begin(), wanted.end(), text.begin() + at).first;
    budget.spend((differs - wanted.begin()) / 8 + (at % 8 == 0 ? 1 : 0));
    if (differs == wanted.end()) return at;
  }
  return kNowhere;
}

View strip(Budget& budget, View text, Ends ends, std::optional<View> characters) {
  const auto goes = [&](const Char& character) {
    budget.spend();
    return characters ? find(budget, *characters, {&character, 1}) != kNowhere : is_space(character.code);
  };
  while (ends != Ends::right && !text.empty() && goes(text.front())) text = text.subspan(1);
  while (ends != Ends::left && !text.empty() && goes(text.back())) text = text.first(text.size() - 1);
  return text;
}

Vector<View> split(Budget& budget, View text, std::optional<View> separator, std::int64_t most) {
  if (separator && separator->empty()) refuse("a separator is empty");
  Vector<View> pieces(budget);
  while (true) {
    if (!separator) text = strip(budget, text, Ends::left);
    if (!separator && text.empty()) return pieces;
    if (std::ssize(pieces) == most) break;
    const std::size_t end = separator ? find(budget, text, *separator)
                                      : std::ranges::find_if(text, is_space, &Char::code) - text.begin();
    if (end >= text.size()) break;
    budget.scan(end);
    pieces.push_back(text.first(end));
    text = text.subspan(end + (separator ? separator->size() : 1));
  }
  budget.scan(text.size());
  pieces.push_back(text);
  return pieces;
}

Vector<View> split_lines(Budget& budget, View text) {
  constexpr std::u32string_view kBreaks = U"\n\r\v\f\x1c\x1d\x1e\u0085\u2028\u2029";
  budget.spend(text.size());
  Vector<View> lines(budget);
  std::size_t begin = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (kBreaks.find(text[at].code) == kNowhere) continue;
    lines.push_back(text.subspan(begin, at - begin));
    if (text[at].code == U'\r' && at + 1 < text.size() && text[at + 1].code == U'\n') ++at;
    begin = at + 1;
  }
  if (begin < text.size()) lines.push_back(text.subspan(begin));
  return lines;
}

Text replace(Budget& budget, View text, View old, View with, std::int64_t most) {
  if (old.empty()) unsupported("replacing the empty string");
  const bool escapes = is_escape(old, with);
  Text result(budget);
  for (const View piece : split(budget, text, old, most)) {
    if (piece.data() != text.data()) {
      const Origin replaced = (piece.data() - old.size())->origin;
      for (const Char& character : with) {
        const bool adds = &character != with.data();
        const bool inherits = escapes && character.origin.source == 0;
        result.push_back({character.code, inherits ? replaced.after(Change::other, adds) : character.origin});
      }
    }
    append(result, piece);
  }
  if (escapes) {
    for (Char& character : result) character.origin.change = Change::other;
  }
  return result;
}

Text change_case(Budget& budget, View text, Case wanted) {
  budget.spend(text.size());
  Text result(budget);
  for (std::size_t at = 0; at < text.size(); ++at) {
    const bool is_title = wanted == Case::capitalized && at == 0;
    const std::u32string codes =
        wanted == Case::upper || is_title ? upper(text[at].code, is_title) : lower(budget, text, at);
    for (std::size_t index = 0; index < codes.size(); ++index)
      result.push_back({codes[index], text[at].origin.after(Change::other, index > 0)});
  }
  return result;
}

Text escape_html(Budget& budget, View text) {
  Text result = make_text(budget, text);
  for (const auto& [mark, entity] :
       {std::pair{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}, {"'", "&#39;"}, {"\"", "&#34;"}})
    result = replace(budget, result, make_text(budget, mark), make_text(budget, entity), -1);
  return result;
}

}  // namespace tercet::jinja
