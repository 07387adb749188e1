// What may follow `is`.

#include "models/jinja/builtins.h"
#include "models/jinja/operators.h"

namespace tercet::jinja {
namespace {

bool is_loop(const Value& value) {
  return value.is<std::weak_ptr<Loop>>();
}

bool is_collection(const Value& value) {
  return value.is<Undefined>() || value.text() || value.dict();
}

constexpr std::pair<std::string_view, bool (*)(const Value&)> kTypes[] = {
    {"defined", [](const Value& value) { return !value.is<Undefined>(); }},
    {"undefined", [](const Value& value) { return value.is<Undefined>(); }},
    {"none", [](const Value& value) { return value.is<None>(); }},
    {"boolean", [](const Value& value) { return value.is<bool>(); }},
    {"true", [](const Value& value) { return value.is<bool>() && value.is_true(); }},
    {"false", [](const Value& value) { return value.is<bool>() && !value.is_true(); }},
    {"integer", [](const Value& value) { return value.is<Integer>(); }},
    {"float", [](const Value& value) { return value.is<Real>(); }},
    {"number", [](const Value& value) { return value.number().has_value(); }},
    {"odd", [](const Value& value) { return value.require_integer() % 2 != 0; }},
    {"even", [](const Value& value) { return value.require_integer() % 2 == 0; }},
    {"string", [](const Value& value) { return value.is<String>(); }},
    {"mapping", [](const Value& value) { return value.dict() != nullptr; }},
    {"iterable", [](const Value& value) { return is_collection(value) || value.list() || is_loop(value); }},
    {"sequence",
     [](const Value& value) {
       return is_collection(value) || (value.list() && value.list()->has_positions());
     }},
    {"callable",
     [](const Value& value) {
       return value.is<Undefined>() || value.is<Macro>() || value.is<Function>() || is_loop(value);
     }},
};

constexpr std::pair<std::string_view, std::string_view> kComparisons[] = {
    {"eq", "=="}, {"equalto", "=="}, {"ne", "!="},         {"lt", "<"},  {"lessthan", "<"},
    {"le", "<="}, {"gt", ">"},       {"greaterthan", ">"}, {"ge", ">="}, {"in", "in"},
};

const Value& operand(const Call& call) {
  return call.need(call.bind("")[0]);
}

/// Python's `is`, which only for these constants does not depend on the implementation.
bool is_same(const Value& left, const Value& right) {
  if (left.is<None>() || right.is<None>()) return left.is<None>() && right.is<None>();
  if (!left.is<bool>() && !right.is<bool>()) unsupported("`sameas`, other than with true, false or none,");
  return left.is<bool>() && right.is<bool>() && left.is_true() == right.is_true();
}

}  // namespace

bool apply_test(Call& call) {
  for (const auto& [name, holds] : kTypes) {
    if (name != call.name) continue;
    (void)call.bind();
    return holds(call.subject);
  }
  for (const auto& [name, symbol] : kComparisons) {
    if (name == call.name || symbol == call.name)
      return compare(call.budget, symbol, call.subject, operand(call));
  }
  if (call.name == "sameas") return is_same(call.subject, operand(call));
  if (call.name == "divisibleby")
    return !operate(call.budget, "%", Integer{call.subject.require_integer()}, operand(call)).is_true();
  unsupported("the test `" + std::string(call.name) + '`');
}

}  // namespace tercet::jinja
