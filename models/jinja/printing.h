#pragma once

// Values as text: Python's str(), repr() and json.dumps().

#include "models/jinja/value.h"

namespace tercet::jinja {

void print(Text& out, const Value& value);
void print_repr(Text& out, const Value& value);

/// A string stays as it is.
Value to_string(Budget& budget, const Value& value);

struct JsonStyle {
  bool ascii = false;
  bool sort_keys = false;
  std::optional<View> indent;
  View item_separator;
  View key_separator;
};

void print_json(Text& out, const Value& value, const JsonStyle& style, int level = 0);

}  // namespace tercet::jinja
