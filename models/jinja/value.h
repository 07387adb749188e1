#pragma once

// Python's values, as far as a sandboxed template can make them. Only a namespace can be changed, and no
// value owns one, so values form no cycles.

#include <variant>

#include "models/jinja/text.h"

namespace tercet::jinja {

struct Call;
struct Dict;
struct List;
struct Loop;
struct Scope;
struct Statement;
class Value;

using Values = Vector<Value>;
using Entries = Vector<std::pair<Value, Value>>;

struct Undefined {
  std::string_view name;  ///< As the template wrote it, if it did.
};
struct None {};
struct Integer {
  std::int64_t value = 0;
  Origin origin{};
};
struct Real {
  double value = 0;
  Origin origin{};
};
struct String {
  std::shared_ptr<const Text> text;
  bool is_safe = false;  ///< Jinja's Markup, which escapes HTML in whatever is added to it.
};
struct Namespace {
  Entries* entries = nullptr;
};
struct Macro {
  const Statement* definition = nullptr;
  std::weak_ptr<Scope> scope;
};
struct Function {
  Value (*call)(Call&) = nullptr;  ///< Null for a method that was looked up and not called.
};

/// Python's kinds of sequences. A view is what a dictionary's items() gives.
enum class Sequence { list, tuple, range, view, generator };

class Value {
 public:
  using Variant = std::variant<Undefined, None, bool, Integer, Real, String, std::shared_ptr<const List>,
                               std::shared_ptr<const Dict>, Namespace, Macro, Function, std::weak_ptr<Loop>>;

  Value() = default;
  template <class T>
  requires(!std::is_same_v<T, Value> && std::is_constructible_v<Variant, T>) Value(T value)
      : variant_(std::move(value)) {}
  Value(Text text, bool is_safe = false);
  Value(Values items, Sequence kind = Sequence::list);
  /// The keys must differ.
  Value(Entries entries);

  // Out of line, since the variant's own are large.
  Value(const Value& other);
  Value(Value&& other) noexcept;
  Value& operator=(const Value& other);
  Value& operator=(Value&& other) noexcept;
  ~Value();

  template <class T>
  [[nodiscard]] const T* as() const {
    return std::get_if<T>(&variant_);
  }
  template <class T>
  [[nodiscard]] bool is() const {
    return std::holds_alternative<T>(variant_);
  }

  /// These are null or empty for a value of another type. As in Python, a boolean is a number.
  [[nodiscard]] const Text* text() const;
  [[nodiscard]] const List* list() const;
  [[nodiscard]] const Dict* dict() const;
  [[nodiscard]] std::optional<std::int64_t> integer() const;
  [[nodiscard]] std::optional<double> number() const;

  [[nodiscard]] bool is_safe() const { return is<String>() && as<String>()->is_safe; }
  [[nodiscard]] bool is_true() const;

  /// For errors: "a string", "the undefined `name`".
  [[nodiscard]] std::string describe() const;

  /// These refuse a value of another type.
  [[nodiscard]] const Text& require_text() const;
  [[nodiscard]] const Entries& require_entries() const;
  [[nodiscard]] std::int64_t require_integer() const;

 private:
  Variant variant_;
};

struct List {
  Values items;
  Sequence kind = Sequence::list;
  int depth = 1;
  mutable bool is_spent = false;  ///< A generator can be read once.

  [[nodiscard]] bool has_positions() const { return kind != Sequence::view && kind != Sequence::generator; }
};

struct Dict {
  Entries entries;
  int depth = 1;
};

inline Value integer(std::size_t count) {
  return Integer{static_cast<std::int64_t>(count)};
}

bool equal(Budget& budget, const Value& left, const Value& right);
bool less(Budget& budget, const Value& left, const Value& right);

/// Null if there is no such key.
const Value* lookup(const Entries& entries, const Value& key);
const Value* lookup(const Entries& entries, std::string_view name);
void assign(Entries& entries, Value key, Value value);

/// What a loop over `value` takes.
std::shared_ptr<const List> iterate(Budget& budget, const Value& value);

/// A tuple of each key and its value.
Values pairs(const Entries& entries);

std::size_t length(const Value& value);

}  // namespace tercet::jinja
