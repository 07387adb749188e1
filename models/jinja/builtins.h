#pragma once

// What a template can call: filters, tests, methods and global functions.

#include <array>
#include <ctime>
#include <list>

#include "models/jinja/value.h"

namespace tercet::jinja {

/// What one rendering shares with all that it calls.
struct Context {
  Budget& budget;
  std::tm now{};
  std::list<Entries, Metered<Entries>> namespaces{budget};  ///< They last as long as the rendering.
};

struct Call {
  Call(Context& context, std::string_view name)
      : context(context), budget(context.budget), name(name), positional(budget), named(budget) {}

  /// The argument of each of these parameters, or null. Refuses any other argument.
  template <class... Names>
  [[nodiscard]] std::array<const Value*, sizeof...(Names)> bind(const Names&... names) const {
    std::array<const Value*, sizeof...(Names)> values{};
    match(std::array<std::string_view, sizeof...(Names)>{names...}, values);
    return values;
  }
  void match(std::span<const std::string_view> names, std::span<const Value*> values) const;

  /// Refuses a missing argument.
  [[nodiscard]] const Value& need(const Value* argument) const;

  Context& context;
  Budget& budget;
  std::string_view name;
  Value subject;  ///< What is filtered or tested, or whose method is called.
  Values positional;
  Vector<std::pair<std::string_view, Value>> named;
};

using Builtin = Value (*)(Call&);

struct NamedBuiltin {
  std::string_view name;
  Builtin call;
};

/// Null if the table lacks it.
const NamedBuiltin* find_builtin(std::span<const NamedBuiltin> table, std::string_view name);

/// Whether an argument was given, and is not none. The second is whether it was, and is true.
inline bool is_given(const Value* argument) {
  return argument != nullptr && !argument->is<None>();
}
inline bool is_on(const Value* argument) {
  return argument != nullptr && argument->is_true();
}

/// Each refuses an unknown name.
Value apply_filter(Call& call);
bool apply_test(Call& call);
Value apply_method(Call& call);

/// The filters whose subject is a sequence or a dictionary.
std::span<const NamedBuiltin> sequence_filters();

std::span<const NamedBuiltin> global_functions();

}  // namespace tercet::jinja
