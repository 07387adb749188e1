#pragma once

#include "models/jinja/value.h"

namespace tercet::jinja {

/// One of + - * / // % ** and ~.
Value operate(Budget& budget, std::string_view symbol, const Value& left, const Value& right);

/// One of == != < <= > >=, `in` and `not in`.
bool compare(Budget& budget, std::string_view symbol, const Value& left, const Value& right);

Value negate(const Value& value);

/// `value.name` and `value[key]`. As in Jinja, each falls back on the other.
Value get_attribute(const Value& value, std::string_view name);
Value get_item(Budget& budget, const Value& value, const Value& key);

/// A bound that was left out is none.
Value get_slice(Budget& budget, const Value& value, const Value& start, const Value& stop, const Value& step);

}  // namespace tercet::jinja
