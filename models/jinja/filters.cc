// The filters on strings and numbers.

#include <algorithm>
#include <charconv>
#include <cmath>

#include "models/jinja/builtins.h"
#include "models/jinja/operators.h"
#include "models/jinja/printing.h"

namespace tercet::jinja {
namespace {

/// The subject as a string, which the call keeps alive.
const Text& subject_text(Call& call) {
  call.subject = to_string(call.budget, call.subject);
  return *call.subject.text();
}

/// A filter that is the method of the same name, on the subject as a string.
Value as_method(Call& call) {
  const bool is_safe = call.subject.is_safe();
  call.subject = to_string(call.budget, call.subject);
  if (is_safe) call.subject = *call.subject.text();
  if (call.name == "trim") call.name = "strip";
  return String{apply_method(call).as<String>()->text, is_safe};
}

Value otherwise(Call& call) {
  const auto [fallback, if_false] = call.bind("default_value", "boolean");
  if (is_on(if_false) ? call.subject.is_true() : !call.subject.is<Undefined>()) return call.subject;
  return fallback ? *fallback : Text(call.budget);
}

Value replace_filter(Call& call) {
  const auto [old, with, count] = call.bind("old", "new", "count");
  return replace(call.budget, subject_text(call), *to_string(call.budget, call.need(old)).text(),
                 *to_string(call.budget, call.need(with)).text(),
                 is_given(count) ? count->require_integer() : -1);
}

Value title(Call& call) {
  (void)call.bind();
  const View text = subject_text(call);
  Text result(call.budget);
  const auto ends_word = [](char32_t code) {
    return is_space(code) || std::u32string_view(U"-({[<").find(code) != kNowhere;
  };
  for (auto word = text.begin(); word != text.end();) {
    const auto end =
        ends_word(word->code) ? word + 1 : std::ranges::find_if(word, text.end(), ends_word, &Char::code);
    append(result, change_case(call.budget, {word, 1}, Case::upper));
    append(result, change_case(call.budget, {word + 1, end}, Case::lower));
    word = end;
  }
  return result;
}

/// A string, or so many spaces.
Value indentation(Budget& budget, const Value& width) {
  return width.text() ? width
                      : operate(budget, "*", make_text(budget, " "), Integer{width.require_integer()});
}

Value indent(Call& call) {
  const auto [width, first, blank] = call.bind("width", "first", "blank");
  const Value margin = indentation(call.budget, width ? *width : integer(4));
  if (call.subject.is_safe() || margin.is_safe()) unsupported("`indent` of a safe string");
  Text text = call.subject.require_text();
  append(text, "\n");
  Text result(call.budget);
  for (const View line : split_lines(call.budget, text)) {
    const bool is_first = line.data() == text.data();
    if (!is_first) result.push_back({U'\n', (line.data() - 1)->origin});
    if (is_first ? is_on(first) : is_on(blank) || !line.empty()) append(result, *margin.text());
    append(result, line);
  }
  return result;
}

Value to_json(Call& call) {
  const auto [ascii, width, separators, sort_keys] =
      call.bind("ensure_ascii", "indent", "separators", "sort_keys");
  const Value margin = is_given(width) ? indentation(call.budget, *width) : Value();
  Values marks({make_text(call.budget, margin.text() ? "," : ", "), make_text(call.budget, ": ")},
               call.budget);
  if (is_given(separators)) marks = iterate(call.budget, *separators)->items;
  if (marks.size() != 2) refuse("`tojson` needs two separators");
  Text json(call.budget);
  print_json(json, call.subject,
             {.ascii = is_on(ascii),
              .sort_keys = is_on(sort_keys),
              .indent = margin.text() ? std::optional<View>(*margin.text()) : std::nullopt,
              .item_separator = marks[0].require_text(),
              .key_separator = marks[1].require_text()});
  return json;
}

/// The subject as Python's float() reads it, if it does.
std::optional<double> read_number(const Call& call) {
  if (call.subject.is<Undefined>()) refuse(call.subject.describe() + " is not a number");
  if (!call.subject.text()) return call.subject.number();
  call.budget.spend(length(call.subject));
  std::string text = to_utf8(strip(call.budget, *call.subject.text(), Ends::both));
  if (text.starts_with('+') && !text.starts_with("+-")) text.erase(0, 1);
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool is_whole = end == text.data() + text.size();
  if (std::ranges::any_of(text, [](unsigned char byte) { return byte == '_' || byte >= 0x80; }) ||
      (is_whole && (error == std::errc::result_out_of_range || !std::isfinite(value))))
    unsupported("reading such a number");
  return is_whole && error == std::errc() ? std::optional(value) : std::nullopt;
}

Value to_integer(Call& call) {
  const auto [fallback] = call.bind("default");
  if (call.subject.is<Integer>()) return call.subject;
  const std::optional<double> value = read_number(call);
  if (!value) return fallback ? *fallback : integer(0);
  if (std::abs(*value) >= 0x1p53) unsupported("reading such a number");
  return Integer{static_cast<std::int64_t>(*value)};
}

Value to_real(Call& call) {
  const auto [fallback] = call.bind("default");
  if (call.subject.is<Real>()) return call.subject;
  const std::optional<double> value = read_number(call);
  return !value && fallback ? *fallback : Real{value.value_or(0)};
}

Value absolute(Call& call) {
  (void)call.bind();
  if (call.subject.is<Real>()) return Real{std::abs(*call.subject.number())};
  const std::int64_t value = call.subject.require_integer();
  return value < 0 ? negate(call.subject) : Integer{value};
}

Value escape(Call& call) {
  (void)call.bind();
  return call.subject.is_safe() ? call.subject : Value(escape_html(call.budget, subject_text(call)), true);
}

Value safe(Call& call) {
  (void)call.bind();
  return String{to_string(call.budget, call.subject).as<String>()->text, true};
}

Value string(Call& call) {
  (void)call.bind();
  return to_string(call.budget, call.subject);
}

Value format(Call& call) {
  if (!call.named.empty()) unsupported("`format` with named arguments");
  return operate(call.budget, "%", to_string(call.budget, call.subject), {call.positional, Sequence::tuple});
}

constexpr NamedBuiltin kFilters[] = {
    {"abs", absolute},   {"capitalize", as_method}, {"d", otherwise},     {"default", otherwise},
    {"e", escape},       {"escape", escape},        {"float", to_real},   {"format", format},
    {"indent", indent},  {"int", to_integer},       {"lower", as_method}, {"replace", replace_filter},
    {"safe", safe},      {"string", string},        {"title", title},     {"tojson", to_json},
    {"trim", as_method}, {"upper", as_method},
};

}  // namespace

Value apply_filter(Call& call) {
  const NamedBuiltin* filter = find_builtin(kFilters, call.name);
  if (filter == nullptr) filter = find_builtin(sequence_filters(), call.name);
  if (filter == nullptr) unsupported("the filter `" + std::string(call.name) + '`');
  return filter->call(call);
}

}  // namespace tercet::jinja
