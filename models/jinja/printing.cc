#include "models/jinja/printing.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace tercet::jinja {
namespace {

/// The shortest digits that give the number back, with an exponent only where Python has one.
std::string float_text(double value) {
  const double size = std::abs(value);
  const bool is_fixed = size == 0 || (size >= 1e-4 && size < 1e16);
  std::array<char, 32> digits{};
  const std::string text(digits.data(),
                         std::to_chars(digits.data(), digits.data() + digits.size(), value,
                                       is_fixed ? std::chars_format::fixed : std::chars_format::scientific)
                             .ptr);
  return is_fixed && text.find('.') == kNowhere ? text + ".0" : text;
}

std::string hex_escape(char letter, char32_t code, int digits) {
  std::string text = {'\\', letter};
  while (digits-- > 0) text += "0123456789abcdef"[code >> (4 * digits) & 15];
  return text;
}

/// The escape of `code` if it is one of `codes`: a backslash and the letter in the same place.
std::string short_escape(char32_t code, std::u32string_view codes, std::string_view letters) {
  const std::size_t at = codes.find(code);
  return at == kNowhere ? "" : std::string{'\\', letters[at]};
}

/// `escape` gives a character's spelling, or nothing if it stands for itself.
template <class Escape>
void print_quoted(Text& out, View text, Char quote, Change change, const Escape& escape) {
  budget_of(out).spend(text.size());
  out.push_back(quote);
  for (const Char& character : text) {
    if (const std::string spelling = escape(character.code); !spelling.empty()) {
      append_escape(out, character, spelling, change);
    } else {
      out.push_back({character.code, character.origin.after(change)});
    }
  }
  out.push_back(quote);
}

void print_string_repr(Text& out, View text) {
  const auto has = [&](char32_t code) { return std::ranges::count(text, code, &Char::code) > 0; };
  // The text chooses its quotes, so they have its origin.
  const auto given = std::ranges::find_if(text, [](Char each) { return each.origin.source != 0; });
  const Char quote = {has(U'\'') && !has(U'"') ? U'"' : U'\'',
                      given == text.end() ? Origin{} : given->origin.after(Change::repr, true)};
  print_quoted(out, text, quote, Change::repr, [&](char32_t code) {
    if (code == quote.code) return std::string{'\\', static_cast<char>(code)};
    std::string spelling = short_escape(code, U"\\\n\r\t", "\\nrt");
    if (!spelling.empty() || is_printable(code)) return spelling;
    return code < 0x100 ? hex_escape('x', code, 2)
                        : (code < 0x10000 ? hex_escape('u', code, 4) : hex_escape('U', code, 8));
  });
}

void print_json_string(Text& out, View text, bool ascii) {
  print_quoted(out, text, {U'"'}, ascii ? Change::other : Change::json, [&](char32_t code) {
    std::string spelling = short_escape(code, U"\"\\\n\r\t\b\f", "\"\\nrtbf");
    if (!spelling.empty() || (code >= 0x20 && (!ascii || code < 0x7f))) return spelling;
    if (code < 0x10000) return hex_escape('u', code, 4);
    return hex_escape('u', 0xd7c0 + (code >> 10), 4) + hex_escape('u', 0xdc00 + (code & 0x3ff), 4);
  });
}

bool is_plain_list(const Value& value) {
  return value.list() && value.list()->kind <= Sequence::tuple;
}

void print_json_key(Text& out, const Value& key, const JsonStyle& style) {
  if (key.text()) return print_json(out, key, style);
  if (key.list()) refuse(key.describe() + " cannot be a key in JSON");
  append(out, "\"");
  print_json(out, key, style);
  append(out, "\"");
}

}  // namespace

void print(Text& out, const Value& value) {
  if (value.text()) {
    append(out, *value.text());
  } else if (!value.is<Undefined>()) {
    print_repr(out, value);
  }
}

void print_repr(Text& out, const Value& value) {
  if (value.is<Undefined>()) return append(out, "Undefined");
  if (value.is<None>()) return append(out, "None");
  if (value.is<bool>()) return append(out, value.is_true() ? "True" : "False");
  if (const auto* whole = value.as<Integer>())
    return append(out, std::to_string(whole->value), whole->origin);
  if (const auto* real = value.as<Real>()) return append(out, float_text(real->value), real->origin);
  if (value.is_safe()) unsupported("printing a safe string inside another value");
  if (value.text()) return print_string_repr(out, *value.text());
  const char* separator = "";
  if (value.dict()) {
    append(out, "{");
    for (const auto& [key, item] : value.dict()->entries) {
      append(out, std::exchange(separator, ", "));
      print_repr(out, key);
      append(out, ": ");
      print_repr(out, item);
    }
    return append(out, "}");
  }
  if (!is_plain_list(value)) unsupported("printing " + value.describe());
  const bool is_tuple = value.list()->kind == Sequence::tuple;
  append(out, is_tuple ? "(" : "[");
  for (const Value& item : value.list()->items) {
    append(out, std::exchange(separator, ", "));
    print_repr(out, item);
  }
  append(out, !is_tuple ? "]" : length(value) == 1 ? ",)" : ")");
}

Value to_string(Budget& budget, const Value& value) {
  if (value.text()) return value;
  Text text(budget);
  print(text, value);
  return text;
}

void print_json(Text& out, const Value& value, const JsonStyle& style, int level) {
  if (value.is<None>()) return append(out, "null");
  if (value.is<bool>()) return append(out, value.is_true() ? "true" : "false");
  if (value.number()) return print_repr(out, value);
  if (value.text()) return print_json_string(out, *value.text(), style.ascii);
  if (!value.dict() && !is_plain_list(value)) refuse(value.describe() + " cannot be written as JSON");

  Budget& budget = budget_of(out);
  const auto new_line = [&](int indents) {
    if (!style.indent) return;
    append(out, "\n");
    budget.spend(indents);
    while (indents-- > 0) append(out, *style.indent);
  };
  Values items = value.dict() ? pairs(value.dict()->entries) : value.list()->items;
  if (value.dict() && style.sort_keys) {
    std::ranges::stable_sort(
        items, [&](const Value& left, const Value& right) { return less(budget, left, right); });
  }
  append(out, value.dict() ? "{" : "[");
  for (const Value& item : items) {
    if (&item != items.data()) append(out, style.item_separator);
    new_line(level + 1);
    if (value.dict()) {
      print_json_key(out, item.list()->items[0], style);
      append(out, style.key_separator);
    }
    print_json(out, value.dict() ? item.list()->items[1] : item, style, level + 1);
  }
  if (!items.empty()) new_line(level);
  append(out, value.dict() ? "}" : "]");
}

}  // namespace tercet::jinja
