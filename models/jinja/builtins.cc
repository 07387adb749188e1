// How arguments are matched, and the global functions.

#include "models/jinja/builtins.h"

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "models/jinja/printing.h"

namespace tercet::jinja {
namespace {

constexpr std::size_t kLongestRange = 100'000;  // As in Jinja's sandbox.

Value range(Call& call) {
  const auto [first, second, third] = call.bind("", "", "");
  const std::int64_t stop = call.need(second ? second : first).require_integer();
  const std::int64_t step = third ? third->require_integer() : 1;
  if (step == 0) refuse("a range has a step of zero");
  Values items(call.budget);
  for (std::int64_t at = second ? first->require_integer() : 0; step > 0 ? at < stop : at > stop;) {
    if (items.size() == kLongestRange) refuse("a range is longer than the limit");
    items.emplace_back(Integer{at});
    if (__builtin_add_overflow(at, step, &at)) break;
  }
  return {std::move(items), Sequence::range};
}

Entries collect_entries(const Call& call) {
  if (call.positional.size() > 1) (void)call.bind("");
  Entries entries(call.budget);
  for (const Value& given : call.positional) {
    if (given.dict()) {
      entries = given.dict()->entries;
      continue;
    }
    if (!given.list()) refuse(given.describe() + " cannot become a dictionary");
    for (const auto all = iterate(call.budget, given); const Value& item : all->items) {
      const auto pair = iterate(call.budget, item);
      if (pair->items.size() != 2) refuse("an item of a dictionary is not a pair");
      assign(entries, pair->items[0], pair->items[1]);
    }
  }
  for (const auto& [name, value] : call.named) {
    if (name != "**") {
      assign(entries, make_text(call.budget, name), value);
      continue;
    }
    for (const auto& [key, item] : value.require_entries()) assign(entries, key.require_text(), item);
  }
  return entries;
}

Value strftime_now(Call& call) {
  const auto [format] = call.bind("format");
  const Text& pattern = call.need(format).require_text();
  Text result(call.budget);
  for (std::size_t at = 0; at < pattern.size(); ++at) {
    call.budget.spend(pattern[at].code == U'%' ? 32 : 1);
    if (pattern[at].code != U'%') {
      result.push_back(pattern[at]);
      continue;
    }
    const bool is_unpadded = at + 1 < pattern.size() && pattern[at + 1].code == U'-';
    at += is_unpadded ? 2 : 1;
    const char32_t letter = at < pattern.size() ? pattern[at].code : 0;
    if (letter == U'Z' || letter == U'z') continue;  // Python's time has no zone.
    if (std::u32string_view(U"aAbBcCdDeFGgHhIjmMpRSTuUVwWxXyY%").find(letter) == kNowhere)
      unsupported("that format of `strftime_now`");
    std::ostringstream field;
    field.imbue(std::locale::classic());
    field << std::put_time(&call.context.now, std::string{'%', static_cast<char>(letter)}.c_str());
    std::string text = field.str();
    if (is_unpadded && text.size() <= 4)
      text.erase(0, std::min(text.find_first_not_of("0 "), text.size() - 1));
    append(result, text);
  }
  return result;
}

constexpr NamedBuiltin kFunctions[] = {
    {"range", range},
    {"dict", [](Call& call) -> Value { return collect_entries(call); }},
    {"namespace",
     [](Call& call) -> Value {
       return Namespace{&call.context.namespaces.emplace_back(collect_entries(call))};
     }},
    {"strftime_now", strftime_now},
    {"raise_exception",
     [](Call& call) -> Value {
       const auto [message] = call.bind("message");
       refuse("it says \"" + own_words(*to_string(call.budget, call.need(message)).text()) + '"');
     }},
    {"cycler", nullptr},
    {"joiner", nullptr},
    {"lipsum", nullptr},
};

}  // namespace

void Call::match(std::span<const std::string_view> names, std::span<const Value*> values) const {
  if (positional.size() > names.size()) unsupported('`' + std::string(name) + "` with so many arguments");
  for (std::size_t at = 0; at < positional.size(); ++at) values[at] = &positional[at];
  for (const auto& [key, value] : named) {
    budget.scan(names.size() * key.size());
    const std::size_t at = std::ranges::find(names, key) - names.begin();
    if (at == names.size() || values[at] != nullptr)
      unsupported("the argument `" + std::string(key) + "` of `" + std::string(name) + '`');
    values[at] = &value;
  }
}

const Value& Call::need(const Value* argument) const {
  if (argument == nullptr) refuse('`' + std::string(name) + "` lacks an argument");
  return *argument;
}

const NamedBuiltin* find_builtin(std::span<const NamedBuiltin> table, std::string_view name) {
  const auto found = std::ranges::find(table, name, &NamedBuiltin::name);
  return found == table.end() ? nullptr : &*found;
}

std::span<const NamedBuiltin> global_functions() {
  return kFunctions;
}

}  // namespace tercet::jinja
