// The methods of strings and dictionaries.

#include <algorithm>

#include "models/jinja/builtins.h"
#include "models/jinja/printing.h"

namespace tercet::jinja {
namespace {

View self(const Call& call) {
  return *call.subject.text();
}

std::optional<View> optional_text(const Value* argument) {
  return is_given(argument) ? std::optional<View>(argument->require_text()) : std::nullopt;
}

View only_text(const Call& call) {
  return call.need(call.bind("")[0]).require_text();
}

Text reversed(Budget& budget, View text) {
  return {text.rbegin(), text.rend(), budget};
}

template <Ends ends>
Value strip_ends(Call& call) {
  return make_text(call.budget, strip(call.budget, self(call), ends, optional_text(call.bind("chars")[0])));
}

template <Case wanted>
Value in_case(Call& call) {
  (void)call.bind();
  return change_case(call.budget, self(call), wanted);
}

Values to_strings(const Vector<View>& pieces) {
  Values items(budget_of(pieces));
  for (const View piece : pieces) items.emplace_back(make_text(budget_of(pieces), piece));
  return items;
}

Value split_text(Call& call) {
  const auto [given, count] = call.bind("sep", "maxsplit");
  const std::optional<View> separator = optional_text(given);
  const std::int64_t most = count ? count->require_integer() : -1;
  if (call.name == "split") return to_strings(split(call.budget, self(call), separator, most));
  const Text backwards = reversed(call.budget, separator.value_or(View()));
  Values items = to_strings(split(call.budget, reversed(call.budget, self(call)),
                                  separator ? std::optional<View>(backwards) : std::nullopt, most));
  std::ranges::reverse(items);
  for (Value& item : items) item = reversed(call.budget, *item.text());
  return items;
}

bool has_at_end(const Call& call, View part, bool at_start) {
  const View text = self(call);
  call.budget.scan(part.size());
  return part.size() <= text.size() &&
         std::ranges::equal(at_start ? text.first(part.size()) : text.last(part.size()), part);
}

Value has_affix(Call& call) {
  const Value& given = call.need(call.bind("")[0]);
  const bool is_tuple = given.list() && given.list()->kind == Sequence::tuple;
  return std::ranges::any_of(
      is_tuple ? std::span(given.list()->items) : std::span(&given, 1),
      [&](const Value& part) { return has_at_end(call, part.require_text(), call.name == "startswith"); });
}

Value remove_affix(Call& call) {
  const bool at_start = call.name == "removeprefix";
  const View part = only_text(call);
  if (!has_at_end(call, part, at_start)) return call.subject;
  return make_text(call.budget,
                   self(call).subspan(at_start ? part.size() : 0, self(call).size() - part.size()));
}

Value find_first(Call& call) {
  const std::size_t at = find(call.budget, self(call), only_text(call));
  return at == kNowhere ? Integer{-1} : integer(at);
}

Value find_last(Call& call) {
  const View part = only_text(call);
  const std::size_t at = find(call.budget, reversed(call.budget, self(call)), reversed(call.budget, part));
  return at == kNowhere ? Integer{-1} : integer(self(call).size() - at - part.size());
}

Value count(Call& call) {
  return integer(split(call.budget, self(call), only_text(call), -1).size() - 1);
}

Value lines(Call& call) {
  (void)call.bind();
  return to_strings(split_lines(call.budget, self(call)));
}

Value replace_text(Call& call) {
  const auto [old, with, most] = call.bind("", "", "");
  return replace(call.budget, self(call), call.need(old).require_text(), call.need(with).require_text(),
                 most ? most->require_integer() : -1);
}

Value join(Call& call) {
  const auto list = iterate(call.budget, call.need(call.bind("")[0]));
  call.budget.spend(list->items.size());
  Text result(call.budget);
  for (const Value& item : list->items) {
    if (&item != list->items.data()) append(result, self(call));
    append(result, item.require_text());
  }
  return result;
}

/// With fields that are empty or a name.
Value format(Call& call) {
  const View pattern = self(call);
  Text result(call.budget);
  std::size_t used = 0;
  for (auto at = pattern.begin(); at != pattern.end(); ++at) {
    const bool is_brace = at->code == U'{' || at->code == U'}';
    call.budget.spend(is_brace ? 1 + call.named.size() : 1);
    if (!is_brace || (at + 1 != pattern.end() && at[1] == at[0] && ++at != pattern.end())) {
      result.push_back(*at);
      continue;
    }
    const auto end = std::ranges::find(at + 1, pattern.end(), U'}', &Char::code);
    const View field(at + 1, end);
    const auto named =
        std::ranges::find_if(call.named, [&](const auto& each) { return equals(field, each.first); });
    const bool is_known = field.empty() ? used < call.positional.size() : named != call.named.end();
    if (at->code == U'}' || end == pattern.end() || !is_known) unsupported("that field of `format`");
    print(result, field.empty() ? call.positional[used++] : named->second);
    at = end;
  }
  return result;
}

constexpr NamedBuiltin kStringMethods[] = {
    {"capitalize", in_case<Case::capitalized>},
    {"count", count},
    {"endswith", has_affix},
    {"find", find_first},
    {"format", format},
    {"join", join},
    {"lower", in_case<Case::lower>},
    {"lstrip", strip_ends<Ends::left>},
    {"removeprefix", remove_affix},
    {"removesuffix", remove_affix},
    {"replace", replace_text},
    {"rfind", find_last},
    {"rsplit", split_text},
    {"rstrip", strip_ends<Ends::right>},
    {"split", split_text},
    {"splitlines", lines},
    {"startswith", has_affix},
    {"strip", strip_ends<Ends::both>},
    {"upper", in_case<Case::upper>},
};

Value get(Call& call) {
  const auto [key, fallback] = call.bind("", "");
  const Value* found = lookup(call.subject.dict()->entries, call.need(key));
  return found ? *found : fallback ? *fallback : None{};
}

Value view(Call& call) {
  (void)call.bind();
  Values items = pairs(call.subject.dict()->entries);
  if (call.name != "items") {
    for (Value& item : items) item = item.list()->items[call.name == "keys" ? 0 : 1];
  }
  return {std::move(items), Sequence::view};
}

constexpr NamedBuiltin kDictMethods[] = {{"get", get}, {"items", view}, {"keys", view}, {"values", view}};

}  // namespace

Value apply_method(Call& call) {
  const NamedBuiltin* method = nullptr;
  if (call.subject.text() && !call.subject.is_safe()) method = find_builtin(kStringMethods, call.name);
  if (call.subject.dict()) method = find_builtin(kDictMethods, call.name);
  if (method == nullptr)
    unsupported("the method `" + std::string(call.name) + "` of " + call.subject.describe());
  return method->call(call);
}

}  // namespace tercet::jinja
