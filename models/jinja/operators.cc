#include "models/jinja/operators.h"

#include <algorithm>
#include <cmath>

#include "models/jinja/printing.h"

namespace tercet::jinja {
namespace {

[[noreturn]] void overflow() {
  unsupported("a number beyond 64 bits");
}

std::int64_t power(std::int64_t base, std::int64_t exponent) {
  std::int64_t result = 1;
  for (; exponent > 0; exponent /= 2) {
    if (exponent % 2 == 1 && __builtin_mul_overflow(result, base, &result)) overflow();
    if (exponent > 1 && __builtin_mul_overflow(base, base, &base)) overflow();
  }
  return result;
}

std::int64_t on_integers(std::string_view symbol, std::int64_t left, std::int64_t right) {
  if (symbol == "**") return power(left, right);
  if (symbol == "//" || symbol == "%") {
    if (left == INT64_MIN && right == -1) overflow();
    const bool rounds_up = left % right != 0 && (left < 0) != (right < 0);
    return symbol == "%" ? left % right + (rounds_up ? right : 0) : left / right - (rounds_up ? 1 : 0);
  }
  std::int64_t result = 0;
  if (symbol == "+"   ? __builtin_add_overflow(left, right, &result)
      : symbol == "-" ? __builtin_sub_overflow(left, right, &result)
                      : __builtin_mul_overflow(left, right, &result))
    overflow();
  return result;
}

double on_reals(std::string_view symbol, double left, double right) {
  if (symbol == "+") return left + right;
  if (symbol == "-") return left - right;
  if (symbol == "*") return left * right;
  if (symbol == "/") return left / right;
  if (symbol == "**") return std::pow(left, right);
  unsupported('`' + std::string(symbol) + "` on floats");
}

Value on_numbers(std::string_view symbol, const Value& left, const Value& right) {
  if (*right.number() == 0 && (symbol[0] == '/' || symbol == "%")) refuse("it divides by zero");
  if (left.integer() && right.integer() && symbol != "/" && (symbol != "**" || *right.integer() >= 0))
    return Integer{on_integers(symbol, *left.integer(), *right.integer())};
  const double result = on_reals(symbol, *left.number(), *right.number());
  if (!std::isfinite(result)) overflow();
  return Real{result};
}

Value join_strings(Budget& budget, const Value& left, const Value& right, bool is_safe) {
  Text joined(budget);
  joined.reserve(length(left) + length(right));
  for (const Value* part : {&left, &right}) {
    if (is_safe && !part->is_safe()) {
      append(joined, escape_html(budget, *part->text()));
    } else {
      append(joined, *part->text());
    }
  }
  return {std::move(joined), is_safe};
}

template <class T>
Vector<T> repeated(const Vector<T>& items, std::int64_t times) {
  Vector<T> result(budget_of(items));
  for (; times > 0 && !items.empty(); --times) result.insert(result.end(), items.begin(), items.end());
  return result;
}

/// `pattern % arguments`, with %s, %d and %%.
Value format_percent(Budget& budget, View pattern, const Value& arguments) {
  const bool is_tuple = arguments.list() && arguments.list()->kind == Sequence::tuple;
  std::span<const Value> rest = is_tuple ? std::span(arguments.list()->items) : std::span(&arguments, 1);
  budget.scan(pattern.size());
  Text result(budget);
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    if (pattern[at].code != U'%' || (++at < pattern.size() && pattern[at].code == U'%')) {
      result.push_back(pattern[at]);
      continue;
    }
    if (rest.empty() || at == pattern.size()) refuse("a format does not match its values");
    if (pattern[at].code != U's' && (pattern[at].code != U'd' || !rest[0].is<Integer>()))
      unsupported("a format other than %s, and %d of an integer,");
    print(result, rest[0]);
    rest = rest.subspan(1);
  }
  if (!rest.empty()) refuse("a format does not match its values");
  return result;
}

bool contains(Budget& budget, const Value& whole, const Value& part) {
  if (whole.text()) return find(budget, *whole.text(), part.require_text()) != kNowhere;
  if (whole.dict()) return lookup(whole.dict()->entries, part) != nullptr;
  const auto list = iterate(budget, whole);
  return std::ranges::any_of(list->items, [&](const Value& item) { return equal(budget, item, part); });
}

bool is_among(std::string_view name, std::string_view names) {
  return name.find(' ') == kNowhere && names.find(' ' + std::string(name) + ' ') != kNowhere;
}

/// Python's own attribute of that name. The sandbox makes those undefined that would change the value.
std::optional<Value> built_in_attribute(const Value& value, std::string_view name) {
  if (value.is<Undefined>()) refuse(value.describe() + " has no attributes or items");
  std::string_view methods;
  if (value.dict()) {
    if (is_among(name, " clear pop popitem setdefault update ")) return Undefined{};
    methods = " copy fromkeys get items keys values ";
  } else if (value.text()) {
    methods =
        " capitalize casefold center count encode endswith expandtabs find format format_map index isalnum "
        "isalpha isascii isdecimal isdigit isidentifier islower isnumeric isprintable isspace istitle "
        "isupper "
        "join ljust lower lstrip maketrans partition removeprefix removesuffix replace rfind rindex rjust "
        "rpartition rsplit rstrip split splitlines startswith strip swapcase title translate upper zfill ";
  } else if (value.list() && value.list()->kind <= Sequence::tuple) {
    methods = value.list()->kind == Sequence::list ? " copy count index " : " count index ";
  } else if (value.is<Macro>() || value.is<std::weak_ptr<Loop>>() ||
             is_among(name, " real imag numerator denominator start stop step count index mapping ")) {
    if (!value.is<None>() && !value.is<Namespace>()) unsupported("that attribute of " + value.describe());
  }
  return is_among(name, methods) ? std::optional<Value>(Function{}) : std::nullopt;
}

const Entries* entries_of(const Value& value) {
  return value.dict()            ? &value.dict()->entries
         : value.is<Namespace>() ? value.as<Namespace>()->entries
                                 : nullptr;
}

template <class T>
Vector<T> sliced(const Vector<T>& items, const Value& start, const Value& stop, const Value& step) {
  const std::int64_t size = std::ssize(items);
  const std::int64_t stride = step.is<None>() ? 1 : std::clamp(step.require_integer(), -size - 1, size + 1);
  if (stride == 0) refuse("a slice has a step of zero");
  const std::int64_t least = stride > 0 ? 0 : -1;
  const auto bound = [&](const Value& given, bool is_low) {
    if (given.is<None>()) return is_low ? least : least + size;
    const std::int64_t at = given.require_integer();
    return std::clamp(at < 0 ? at + size : at, least, least + size);
  };
  const std::int64_t end = bound(stop, stride < 0);
  Vector<T> result(budget_of(items));
  for (std::int64_t at = bound(start, stride > 0); stride > 0 ? at < end : at > end; at += stride)
    result.push_back(items[at]);
  return result;
}

}  // namespace

Value operate(Budget& budget, std::string_view symbol, const Value& left, const Value& right) {
  if (symbol == "~") return join_strings(budget, to_string(budget, left), to_string(budget, right), false);
  if (left.number() && right.number()) return on_numbers(symbol, left, right);
  const List* list = left.list() && left.list()->kind <= Sequence::tuple ? left.list() : nullptr;
  if (symbol == "+" && left.text() && right.text())
    return join_strings(budget, left, right, left.is_safe() || right.is_safe());
  if (symbol == "+" && list && right.list() && right.list()->kind == list->kind) {
    Values items = list->items;
    items.insert(items.end(), right.list()->items.begin(), right.list()->items.end());
    return {std::move(items), list->kind};
  }
  if (symbol == "*" && right.integer()) {
    if (left.text()) return {repeated(*left.text(), *right.integer()), left.is_safe()};
    if (list) return {repeated(list->items, *right.integer()), list->kind};
  }
  if (symbol == "*" && left.integer()) return operate(budget, symbol, right, left);
  if (symbol == "%" && left.text() && !left.is_safe()) return format_percent(budget, *left.text(), right);
  refuse('`' + std::string(symbol) + "` cannot take " + left.describe() + " and " + right.describe());
}

bool compare(Budget& budget, std::string_view symbol, const Value& left, const Value& right) {
  if (symbol.ends_with("in")) return contains(budget, right, left) == (symbol == "in");
  if (symbol == "==" || symbol == "!=") return equal(budget, left, right) == (symbol == "==");
  const bool is_strict = symbol[0] == '<' ? less(budget, left, right) : less(budget, right, left);
  return is_strict || (symbol.ends_with('=') && equal(budget, left, right));
}

Value negate(const Value& value) {
  if (value.is<Real>()) return Real{-*value.number()};
  return Integer{on_integers("-", 0, value.require_integer())};
}

Value get_attribute(const Value& value, std::string_view name) {
  if (std::optional<Value> attribute = built_in_attribute(value, name)) return std::move(*attribute);
  const Entries* entries = entries_of(value);
  const Value* found = entries ? lookup(*entries, name) : nullptr;
  return found ? *found : Undefined{name};
}

Value get_item(Budget& budget, const Value& value, const Value& key) {
  if (const Entries* entries = entries_of(value)) {
    if (const Value* found = lookup(*entries, key)) return *found;
  } else if (key.integer() && (value.text() || (value.list() && value.list()->has_positions()))) {
    const auto size = static_cast<std::int64_t>(length(value));
    const std::int64_t at = *key.integer() + (*key.integer() < 0 ? size : 0);
    if (at < 0 || at >= size) return {};
    if (value.list()) return value.list()->items[at];
    return {make_text(budget, View(*value.text()).subspan(at, 1)), value.is_safe()};
  }
  if (key.text()) budget.spend(length(key));
  return built_in_attribute(value, key.text() ? to_utf8(*key.text()) : "?").value_or(Undefined{});
}

Value get_slice(Budget& budget, const Value& value, const Value& start, const Value& stop,
                const Value& step) {
  if (value.text()) {
    budget.scan(length(value));
    return {sliced(*value.text(), start, stop, step), value.is_safe()};
  }
  if (!value.list() || !value.list()->has_positions()) refuse(value.describe() + " cannot be sliced");
  return {sliced(value.list()->items, start, stop, step), value.list()->kind};
}

}  // namespace tercet::jinja
