#include "models/jinja/value.h"

#include <algorithm>
#include <array>

namespace tercet::jinja {
namespace {

/// Comparing, printing and freeing a value all recurse.
constexpr int kDeepestValue = 100;

int depth_around(const Value& value) {
  const int depth = value.list() ? value.list()->depth : value.dict() ? value.dict()->depth : 0;
  if (depth >= kDeepestValue) refuse("a value nests deeper than the limit");
  return depth + 1;
}

/// It holds every integer and every double exactly.
std::optional<long double> exact_number(const Value& value) {
  if (const auto whole = value.integer()) return *whole;
  return value.number();
}

bool is_opaque(const Value& value) {
  return value.is<Macro>() || value.is<Function>() || value.is<std::weak_ptr<Loop>>() ||
         (value.list() && !value.list()->has_positions());
}

void require_hashable(Budget& budget, const Value& key) {
  budget.spend();
  if (key.dict() || (key.list() && key.list()->kind != Sequence::tuple))
    refuse(key.describe() + " cannot be a key");
  if (key.list()) {
    for (const Value& item : key.list()->items) require_hashable(budget, item);
  }
}

}  // namespace

Value::Value(Text text, bool is_safe) {
  Budget& budget = budget_of(text);
  variant_ = String{share(budget, std::move(text)), is_safe};
}

Value::Value(Values items, Sequence kind) {
  Budget& budget = budget_of(items);
  budget.spend(items.size());
  List list{std::move(items), kind};
  for (const Value& item : list.items) list.depth = std::max(list.depth, depth_around(item));
  variant_ = share(budget, std::move(list));
}

Value::Value(Entries entries) {
  Budget& budget = budget_of(entries);
  Dict dict{std::move(entries)};
  for (const auto& [key, value] : dict.entries)
    dict.depth = std::max({dict.depth, depth_around(key), depth_around(value)});
  variant_ = share(budget, std::move(dict));
}

Value::Value(const Value& other) = default;
Value::Value(Value&& other) noexcept = default;
Value& Value::operator=(const Value& other) {
  return *this = Value(other);  // `other` may be a part of this.
}
Value& Value::operator=(Value&& other) noexcept = default;
Value::~Value() = default;

const Text* Value::text() const {
  return is<String>() ? as<String>()->text.get() : nullptr;
}

const List* Value::list() const {
  const auto* list = as<std::shared_ptr<const List>>();
  return list ? list->get() : nullptr;
}

const Dict* Value::dict() const {
  const auto* dict = as<std::shared_ptr<const Dict>>();
  return dict ? dict->get() : nullptr;
}

std::optional<std::int64_t> Value::integer() const {
  if (is<bool>()) return *as<bool>() ? 1 : 0;
  if (is<Integer>()) return as<Integer>()->value;
  return std::nullopt;
}

std::optional<double> Value::number() const {
  if (is<Real>()) return as<Real>()->value;
  return integer();
}

bool Value::is_true() const {
  if (const auto value = number()) return *value != 0;
  if (text()) return !text()->empty();
  if (list()) return list()->kind == Sequence::generator || !list()->items.empty();
  if (dict()) return !dict()->entries.empty();
  return !is<Undefined>() && !is<None>();
}

std::string Value::describe() const {
  static constexpr std::array kTypes = {
      "an undefined value", "none",         "a boolean",   "an integer", "a float",    "a string",
      "a sequence",         "a dictionary", "a namespace", "a macro",    "a function", "a loop"};
  static constexpr std::array kSequences = {"a list", "a tuple", "a range", "a dictionary's view",
                                            "a generator"};
  if (is<Undefined>() && !as<Undefined>()->name.empty())
    return "the undefined `" + std::string(as<Undefined>()->name) + '`';
  return list() ? kSequences.at(static_cast<std::size_t>(list()->kind)) : kTypes.at(variant_.index());
}

const Text& Value::require_text() const {
  if (!text()) refuse(describe() + " is not a string");
  return *text();
}

const Entries& Value::require_entries() const {
  if (!dict()) refuse(describe() + " is not a dictionary");
  return dict()->entries;
}

std::int64_t Value::require_integer() const {
  if (!integer()) refuse(describe() + " is not an integer");
  return *integer();
}

bool equal(Budget& budget, const Value& left, const Value& right) {
  budget.spend();
  if (left.text() && right.text()) {
    if (left.text()->size() == right.text()->size()) budget.scan(left.text()->size());
    return *left.text() == *right.text();
  }
  if (const auto number = exact_number(left)) return number == exact_number(right);
  if (is_opaque(left) && is_opaque(right)) unsupported("comparing " + left.describe());
  if (left.list() && right.list()) {
    return left.list()->kind == right.list()->kind &&
           std::ranges::equal(
               left.list()->items, right.list()->items,
               [&](const Value& one, const Value& other) { return equal(budget, one, other); });
  }
  if (left.dict() && right.dict()) {
    return length(left) == length(right) && std::ranges::all_of(left.dict()->entries, [&](const auto& entry) {
             const Value* other = lookup(right.dict()->entries, entry.first);
             return other && equal(budget, entry.second, *other);
           });
  }
  if (left.is<Namespace>() && right.is<Namespace>())
    return left.as<Namespace>()->entries == right.as<Namespace>()->entries;
  return (left.is<None>() && right.is<None>()) || (left.is<Undefined>() && right.is<Undefined>());
}

bool less(Budget& budget, const Value& left, const Value& right) {
  budget.spend();
  if (left.number() && right.number()) return exact_number(left) < exact_number(right);
  if (left.text() && right.text()) {
    budget.scan(left.text()->size());
    return std::ranges::lexicographical_compare(*left.text(), *right.text(), {}, &Char::code, &Char::code);
  }
  if (!left.list() || !right.list() || left.list()->kind != right.list()->kind ||
      left.list()->kind > Sequence::tuple)
    refuse(left.describe() + " and " + right.describe() + " have no order");
  const Values& first = left.list()->items;
  const Values& second = right.list()->items;
  for (std::size_t at = 0; at < std::min(first.size(), second.size()); ++at) {
    if (!equal(budget, first[at], second[at])) return less(budget, first[at], second[at]);
  }
  return first.size() < second.size();
}

const Value* lookup(const Entries& entries, const Value& key) {
  require_hashable(budget_of(entries), key);
  for (const auto& [other, value] : entries) {
    if (equal(budget_of(entries), other, key)) return &value;
  }
  return nullptr;
}

const Value* lookup(const Entries& entries, std::string_view name) {
  budget_of(entries).scan(entries.size() * name.size());
  for (const auto& [key, value] : entries) {
    if (key.text() && equals(*key.text(), name)) return &value;
  }
  return nullptr;
}

void assign(Entries& entries, Value key, Value value) {
  if (const Value* old = lookup(entries, key)) {
    *const_cast<Value*>(old) = std::move(value);
  } else {
    entries.emplace_back(std::move(key), std::move(value));
  }
}

std::shared_ptr<const List> iterate(Budget& budget, const Value& value) {
  if (const List* list = value.list()) {
    if (list->kind == Sequence::generator && std::exchange(list->is_spent, true))
      unsupported("reading a generator twice");
    return *value.as<std::shared_ptr<const List>>();
  }
  Values items(budget);
  if (value.dict()) {
    for (const auto& entry : value.dict()->entries) items.push_back(entry.first);
  } else if (value.text()) {
    for (const Char& character : *value.text()) items.emplace_back(make_text(budget, View(&character, 1)));
  } else if (!value.is<Undefined>()) {
    refuse(value.describe() + " has no items to go through");
  }
  return iterate(budget, std::move(items));
}

Values pairs(const Entries& entries) {
  Values items(budget_of(entries));
  for (const auto& [key, value] : entries)
    items.emplace_back(Values({key, value}, budget_of(entries)), Sequence::tuple);
  return items;
}

std::size_t length(const Value& value) {
  if (value.text()) return value.text()->size();
  if (value.dict()) return value.dict()->entries.size();
  if (value.list() && value.list()->kind != Sequence::generator) return value.list()->items.size();
  if (!value.is<Undefined>()) refuse(value.describe() + " has no length");
  return 0;
}

}  // namespace tercet::jinja
