#include <algorithm>
#include <charconv>

#include "models/jinja/builtins.h"
#include "models/jinja/operators.h"
#include "models/jinja/printing.h"

namespace tercet::jinja {
namespace {

Values items_of(const Call& call) {
  return iterate(call.budget, call.subject)->items;
}

/// Follows a path such as "function.name" or "0.text", if there is one.
Value follow(Budget& budget, Value value, const Value* path) {
  if (!is_given(path)) return value;
  if (!path->text()) return get_item(budget, value, *path);
  for (const View step : split(budget, *path->text(), make_text(budget, "."), -1)) {
    const std::string name = to_utf8(step);
    if (name.find(',') != kNowhere) unsupported("a list of attributes");
    std::uint32_t index = 0;
    const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), index);
    const bool is_index = error == std::errc() && end == name.data() + name.size();
    value = get_item(budget, value, is_index ? integer(index) : make_text(budget, step));
  }
  return value;
}

/// Each item with what it is compared by.
Entries keyed(const Call& call, const Values& items, const Value* path, const Value* case_sensitive) {
  Entries entries(call.budget);
  for (const Value& item : items) {
    Value key = follow(call.budget, item, path);
    if (key.text() && !is_on(case_sensitive)) key = change_case(call.budget, *key.text(), Case::lower);
    entries.emplace_back(std::move(key), item);
  }
  return entries;
}

Values sorted(Entries entries, bool is_reversed) {
  Budget& budget = budget_of(entries);
  std::ranges::stable_sort(entries, [&](const auto& left, const auto& right) {
    return less(budget, (is_reversed ? right : left).first, (is_reversed ? left : right).first);
  });
  Values items(budget);
  for (auto& entry : entries) items.push_back(std::move(entry.second));
  return items;
}

Value sort(Call& call) {
  const auto [reverse, case_sensitive, path] = call.bind("reverse", "case_sensitive", "attribute");
  return sorted(keyed(call, items_of(call), path, case_sensitive), is_on(reverse));
}

Value dictsort(Call& call) {
  const auto [case_sensitive, by, reverse] = call.bind("case_sensitive", "by", "reverse");
  const bool by_value = by && equals(by->require_text(), "value");
  if (by && !by_value && !equals(*by->text(), "key")) refuse("`dictsort` goes by key or by value");
  const Value path = integer(by_value ? 1 : 0);
  return sorted(keyed(call, pairs(call.subject.require_entries()), &path, case_sensitive), is_on(reverse));
}

Value unique(Call& call) {
  const auto [case_sensitive, path] = call.bind("case_sensitive", "attribute");
  Entries seen(call.budget);
  Values items(call.budget);
  for (const auto& [key, item] : keyed(call, items_of(call), path, case_sensitive)) {
    if (lookup(seen, key) != nullptr) continue;
    seen.emplace_back(key, item);
    items.push_back(item);
  }
  return {std::move(items), Sequence::generator};
}

Value extreme(Call& call) {
  const auto [case_sensitive, path] = call.bind("case_sensitive", "attribute");
  const Values items = sorted(keyed(call, items_of(call), path, case_sensitive), call.name == "max");
  return items.empty() ? Value() : items.front();
}

Value sum(Call& call) {
  const auto [path, start] = call.bind("attribute", "start");
  Value total = start ? *start : integer(0);
  for (const Value& item : items_of(call)) {
    total = operate(call.budget, "+", total, follow(call.budget, item, path));
  }
  if (total.text() || total.is<Real>()) unsupported("`sum` of strings or floats");
  return total;
}

Value join(Call& call) {
  const auto [separator, path] = call.bind("d", "attribute");
  const Values items = items_of(call);
  Text result(call.budget);
  for (const Value& item : items) {
    call.budget.spend();
    if (separator && &item != items.data()) print(result, *separator);
    print(result, follow(call.budget, item, path));
  }
  return result;
}

/// The filter or test that the positional argument `at` names, with all the later arguments.
class Inner {
 public:
  Inner(const Call& outer, std::size_t at) : outer_(outer), at_(at) {
    const Text& name =
        outer.need(at < outer.positional.size() ? &outer.positional[at] : nullptr).require_text();
    outer.budget.spend(name.size());
    name_ = own_words(name);
    // Each would recurse once for each name in its arguments.
    if (name_ == "map") unsupported("`map` of `map`");
  }

  [[nodiscard]] Call on(Value subject) const {
    Call call(outer_.context, name_);
    call.budget.spend(4);
    call.subject = std::move(subject);
    call.positional.assign(outer_.positional.begin() + at_ + 1, outer_.positional.end());
    call.named = outer_.named;
    return call;
  }

 private:
  const Call& outer_;
  std::size_t at_;
  std::string name_;
};

Value map(Call& call) {
  Values items = call.subject.is_true() ? items_of(call) : Values(call.budget);
  if (call.positional.empty()) {
    const auto [path, fallback] = call.bind("attribute", "default");
    for (Value& item : items) {
      item = follow(call.budget, item, &call.need(path));
      if (item.is<Undefined>() && is_given(fallback)) item = *fallback;
    }
  } else {
    const Inner filter(call, 0);
    for (Value& item : items) {
      Call each = filter.on(item);
      item = apply_filter(each);
    }
  }
  return {std::move(items), Sequence::generator};
}

/// select, reject, selectattr and rejectattr.
Value select(Call& call) {
  const std::size_t paths = call.name.ends_with("attr") ? 1 : 0;
  const Value* path =
      paths == 0 ? nullptr : &call.need(call.positional.empty() ? nullptr : call.positional.data());
  std::optional<Inner> test;
  if (call.positional.size() > paths) test.emplace(call, paths);
  Values items = call.subject.is_true() ? items_of(call) : Values(call.budget);
  std::erase_if(items, [&](const Value& item) {
    const Value value = follow(call.budget, item, path);
    if (!test) return value.is_true() != call.name.starts_with("select");
    Call each = test->on(value);
    return apply_test(each) != call.name.starts_with("select");
  });
  return {std::move(items), Sequence::generator};
}

Value end_item(Call& call) {
  (void)call.bind();
  const auto list = iterate(call.budget, call.subject);
  if (call.name == "last" && list->kind == Sequence::generator) refuse("a generator has no last item");
  if (list->items.empty()) return {};
  return call.name == "last" ? list->items.back() : list->items.front();
}

Value reverse(Call& call) {
  (void)call.bind();
  if (call.subject.text()) return get_slice(call.budget, call.subject, None{}, None{}, Integer{-1});
  Values items = items_of(call);
  std::ranges::reverse(items);
  const bool was_generator = call.subject.list() && call.subject.list()->kind == Sequence::generator;
  return {std::move(items), was_generator ? Sequence::list : Sequence::generator};
}

Value count(Call& call) {
  (void)call.bind();
  return integer(length(call.subject));
}

Value items(Call& call) {
  (void)call.bind();
  return {call.subject.is<Undefined>() ? Values(call.budget) : pairs(call.subject.require_entries()),
          Sequence::generator};
}

Value list(Call& call) {
  (void)call.bind();
  return items_of(call);
}

constexpr NamedBuiltin kFilters[] = {
    {"count", count},       {"dictsort", dictsort}, {"first", end_item}, {"items", items},
    {"join", join},         {"last", end_item},     {"length", count},   {"list", list},
    {"map", map},           {"max", extreme},       {"min", extreme},    {"reject", select},
    {"rejectattr", select}, {"reverse", reverse},   {"select", select},  {"selectattr", select},
    {"sort", sort},         {"sum", sum},           {"unique", unique},
};

}  // namespace

std::span<const NamedBuiltin> sequence_filters() {
  return kFilters;
}

}  // namespace tercet::jinja
