#include "models/jinja/scope.h"

#include "models/jinja/builtins.h"

namespace tercet::jinja {

void Scope::set(std::string_view name, Value value) {
  budget_of(variables).spend(variables.size() * name.size() / 64);
  for (auto& variable : variables) {
    if (variable.first != name) continue;
    variable.second = std::move(value);
    return;
  }
  variables.emplace_back(name, std::move(value));
}

Value Scope::get(std::string_view name, const Entries& given) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent) {
    budget_of(variables).spend(1 + scope->variables.size() * (name.size() + 8) / 128);
    for (const auto& variable : scope->variables) {
      if (variable.first == name) return variable.second;
    }
  }
  bool is_hidden = false;
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent) {
    budget_of(variables).scan(name.size());
    if (const auto found = scope->block.names.find(name); found != scope->block.names.end())
      is_hidden = found->second;
  }
  if (is_hidden) return Undefined{name};
  if (const Value* value = lookup(given, name)) return *value;
  if (const NamedBuiltin* function = find_builtin(global_functions(), name)) return Function{function->call};
  return Undefined{name};
}

bool Loop::reaches(std::size_t position) {
  while (items.size() <= position && tested < source->items.size()) {
    const Value& item = source->items[tested++];
    if (passes(item)) items.push_back(item);
  }
  return position < items.size();
}

Value Loop::attribute(std::string_view name) {
  if (name == "index" || name == "index0") return integer(index + (name == "index" ? 1 : 0));
  if (name == "first") return index == 0;
  if (name == "last") return !reaches(index + 1);
  if (name == "previtem") return index > 0 ? items[index - 1] : Undefined{name};
  if (name == "nextitem") return reaches(index + 1) ? items[index + 1] : Undefined{name};
  if (name == "depth" || name == "depth0") return integer(name == "depth" ? 1 : 0);
  if (name != "length" && name != "revindex" && name != "revindex0")
    unsupported("`loop." + std::string(name) + '`');
  reaches(kNowhere);
  return integer(items.size() - (name == "length" ? 0 : name == "revindex" ? index : index + 1));
}

}  // namespace tercet::jinja
