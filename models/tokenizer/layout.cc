#include "models/tokenizer/layout.h"

#include <algorithm>

#include "core/error.h"

namespace tercet {
namespace {

using Kind = TemplateItem::Kind;

std::size_t count(const std::vector<TemplateItem>& items, Kind kind) {
  return std::count_if(items.begin(), items.end(),
                       [&](const TemplateItem& item) { return item.kind == kind; });
}

void truncate(std::vector<Token>& first, std::vector<Token>& second, std::size_t limit, std::size_t reserved,
              bool cut_start) {
  if (limit < reserved) {
    fail(ErrorKind::bad_input, "cannot cut a text to ", limit, " tokens: the special tokens alone take ",
         reserved, ".");
  }
  const std::size_t room = limit - reserved;
  const bool first_is_longer = first.size() > second.size();
  std::vector<Token>& shorter = first_is_longer ? second : first;
  std::vector<Token>& longer = first_is_longer ? first : second;
  const auto keep = [&](std::vector<Token>& tokens, std::size_t most) {
    const std::size_t kept = std::min(tokens.size(), most);
    if (cut_start) tokens.erase(tokens.begin(), tokens.end() - static_cast<std::ptrdiff_t>(kept));
    tokens.resize(kept);
  };
  keep(shorter, room / 2);
  keep(longer, room - shorter.size());
}

}  // namespace

TemplateSpec template_between(std::optional<std::int32_t> before, std::optional<std::int32_t> after) {
  TemplateSpec spec;
  for (const std::int32_t type_id : {0, 1}) {
    if (before) spec.pair.push_back({Kind::token, type_id, *before});
    spec.pair.push_back({type_id == 0 ? Kind::first_text : Kind::second_text, type_id});
    if (after) spec.pair.push_back({Kind::token, type_id, *after});
    if (type_id == 0) spec.single = spec.pair;
  }
  return spec;
}

void check_template(const TemplateSpec& spec) {
  if (count(spec.single, Kind::first_text) != 1 || count(spec.single, Kind::second_text) != 0 ||
      count(spec.pair, Kind::first_text) != 1 || count(spec.pair, Kind::second_text) != 1) {
    fail(ErrorKind::bad_input, "the tokenizer's template is malformed: it must hold each text exactly once.");
  }
}

std::vector<Token> lay_out(const TemplateSpec& spec, std::vector<Token> first,
                           std::optional<std::vector<Token>> second, const EncodeOptions& options) {
  const std::vector<TemplateItem>& items = second ? spec.pair : spec.single;
  std::vector<Token> other = std::move(second).value_or(std::vector<Token>());
  if (options.truncate_to) {
    truncate(first, other, *options.truncate_to, options.special ? count(items, Kind::token) : 0,
             spec.cut_start);
  }
  std::vector<Token> tokens;
  tokens.reserve(first.size() + other.size() + items.size());
  for (const TemplateItem& item : items) {
    if (item.kind == Kind::token) {
      if (options.special) tokens.push_back({.id = item.id, .type_id = item.type_id});
      continue;
    }
    for (Token token : item.kind == Kind::first_text ? first : other) {
      token.type_id = item.type_id;
      tokens.push_back(token);
    }
  }
  return tokens;
}

}  // namespace tercet
