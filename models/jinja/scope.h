#pragma once

// The variables of a running block, and the state of a running loop.

#include <functional>

#include "models/jinja/syntax.h"
#include "models/jinja/value.h"

namespace tercet::jinja {

/// It lasts while its block runs. Values hold it weakly, and so cannot keep it or form a cycle with it.
struct Scope : std::enable_shared_from_this<Scope> {
  Scope(Budget& budget, const Block& block, const Scope* parent)
      : block(block), parent(parent), variables(budget) {}

  void set(std::string_view name, Value value);

  /// Looks outwards, then among the caller's variables, then among the global functions.
  [[nodiscard]] Value get(std::string_view name, const Entries& given) const;

  const Block& block;
  const Scope* parent;
  Vector<std::pair<std::string_view, Value>> variables;
};

/// The variable `loop`. As in Jinja, a loop's test sees an item only once that is needed.
struct Loop {
  /// Whether the loop has an item at `position`, counting only those that pass.
  bool reaches(std::size_t position);

  Value attribute(std::string_view name);

  std::shared_ptr<const List> source;
  std::function<bool(const Value&)> passes;
  Values items;  ///< Those that have passed.
  std::size_t tested = 0;
  std::size_t index = 0;
};

}  // namespace tercet::jinja
