#include "models/tokenizer/normalizer.h"

#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <memory>
#include <optional>

#include "core/error.h"
#include "models/tokenizer/character_map.h"
#include "models/tokenizer/graphemes.h"
#include "models/tokenizer/unicode_tables.h"

namespace tercet {
namespace {

namespace tables = unicode_tables;

/// A character of a normal form, and how many characters of the text it stands for: 0 for the later
/// parts of a decomposed one, 2 or more for a composed one.
struct Replacement {
  char32_t code = 0;
  int combining_class = 0;
  std::size_t replaces = 0;
};

int combining_class(char32_t code) {
  if (code < 0x300) return 0;
  const int value = utf8proc_get_property(static_cast<utf8proc_int32_t>(code))->combining_class;
  return value != 0 && in_ranges(tables::marks, code) ? value : 0;
}

std::vector<Replacement> decompose(const Text& text) {
  std::vector<Replacement> result;
  result.reserve(text.size());
  for (const Character& character : text) {
    std::array<utf8proc_int32_t, 8> parts{static_cast<utf8proc_int32_t>(character.code)};
    utf8proc_ssize_t count = 1;
    if (character.code >= 0x80 && in_ranges(tables::decomposable, character.code)) {
      count = utf8proc_decompose_char(parts[0], parts.data(), parts.size(), UTF8PROC_DECOMPOSE, nullptr);
      ensure(count > 0 && count <= std::ssize(parts), "utf8proc cannot decompose a character");
    }
    for (utf8proc_ssize_t i = 0; i < count; ++i) {
      const auto code = static_cast<char32_t>(parts[i]);
      result.push_back({code, combining_class(code), i == 0 ? 1U : 0U});
    }
  }
  const auto is_starter = [](const Replacement& part) { return part.combining_class == 0; };
  for (auto run = result.begin(); (run = std::find_if_not(run, result.end(), is_starter)) != result.end();) {
    const auto end = std::find_if(run, result.end(), is_starter);
    std::stable_sort(run, end, [](const Replacement& left, const Replacement& right) {
      return left.combining_class < right.combining_class;
    });
    run = end;
  }
  return result;
}

std::optional<char32_t> composite(char32_t first, char32_t second) {
  if (second < 0x300) return std::nullopt;
  std::array pair{static_cast<utf8proc_int32_t>(first), static_cast<utf8proc_int32_t>(second)};
  const auto options = static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_STABLE);
  if (utf8proc_normalize_utf32(pair.data(), pair.size(), options) != 1) return std::nullopt;
  const auto code = static_cast<char32_t>(pair[0]);
  if (code == first || !in_ranges(tables::decomposable, code)) return std::nullopt;
  return code;
}

std::vector<Replacement> compose(const std::vector<Replacement>& parts) {
  std::vector<Replacement> result;
  std::optional<std::size_t> starter;
  for (const Replacement& part : parts) {
    if (starter && (*starter + 1 == result.size() || result.back().combining_class < part.combining_class)) {
      Replacement& base = result[*starter];
      if (const std::optional<char32_t> code = composite(base.code, part.code)) {
        base.code = *code;
        base.replaces += part.replaces;
        continue;
      }
    }
    if (part.combining_class == 0) starter = result.size();
    result.push_back(part);
  }
  return result;
}

/// Origins go by position, as in `tokenizers`, so they stay in order where marks were sorted.
Text replace(TextView text, const std::vector<Replacement>& replacements) {
  Text result;
  result.reserve(replacements.size());
  std::size_t next = 0;
  for (const Replacement& replacement : replacements) {
    const std::size_t source = replacement.replaces == 0 && next > 0 ? next - 1 : next;
    result.push_back({replacement.code, text[source].origin});
    next += replacement.replaces;
  }
  return result;
}

void remove(Text& text, std::span<const CodeRange> ranges) {
  std::erase_if(text, [&](const Character& character) { return in_ranges(ranges, character.code); });
}

Text clean(Text text) {
  remove(text, tables::controls);
  for (Character& character : text) {
    if (is_white_space(character.code)) character.code = U' ';
  }
  return text;
}

Text space_ideographs(const Text& text) {
  Text result;
  result.reserve(text.size());
  for (const Character& character : text) {
    const bool spaced = in_ranges(tables::ideographs, character.code);
    if (spaced) result.push_back({U' ', character.origin});
    result.push_back(character);
    if (spaced) result.push_back({U' ', character.origin});
  }
  return result;
}

char32_t to_lower(char32_t code) {
  if (code >= tables::recent_cases[0].upper) {
    for (const CasePair& pair : tables::recent_cases) {
      if (pair.upper == code) return pair.lower;
    }
  }
  return static_cast<char32_t>(utf8proc_tolower(static_cast<utf8proc_int32_t>(code)));
}

Text lowercase(const Text& text) {
  Text result;
  result.reserve(text.size());
  for (const Character& character : text) {
    result.push_back({to_lower(character.code), character.origin});
    // The one capital whose lower case is two characters: I with a dot keeps the dot.
    if (character.code == U'\u0130') result.push_back({U'\u0307', character.origin});
  }
  return result;
}

/// What replaces the whole of `part`, even if the key is only its start.
const std::u32string* find_rule(const CharacterMap& rules, TextView part) {
  if (part.size() > 1 && Utf8Word(part).bytes.size() > max_map_key_bytes) return nullptr;
  std::u32string key;
  for (const Character& character : part) {
    key.push_back(character.code);
    if (const auto rule = rules.find(key); rule != rules.end()) return &rule->second;
  }
  return nullptr;
}

Text apply_map(TextView text, const CharacterMap& rules, Origins origins) {
  std::vector<Replacement> result;
  result.reserve(text.size());
  std::size_t skipped = 0;
  const auto map_part = [&](TextView part) {
    const std::u32string* codes = find_rule(rules, part);
    if (codes == nullptr) return false;
    for (std::size_t i = 0; i < codes->size(); ++i)
      result.push_back({(*codes)[i], 0, i < part.size() ? 1U : 0U});
    if (codes->size() < part.size())
      (result.empty() ? skipped : result.back().replaces) += part.size() - codes->size();
    return true;
  };
  for (TextView rest = text; !rest.empty();) {
    const TextView cluster = rest.first(cluster_length(rest));
    rest = rest.subspan(cluster.size());
    if (cluster.size() > 1 && map_part(cluster)) continue;
    for (const Character& character : cluster) {
      if (!map_part({&character, 1})) result.push_back({character.code, 0, 1});
    }
  }
  return replace(text.subspan(origins == Origins::exact ? skipped : 0), result);
}

}  // namespace

std::size_t compatible_size(char32_t code) {
  std::string bytes;
  append_utf8(bytes, code);
  const std::unique_ptr<utf8proc_uint8_t, void (*)(void*)> form(
      utf8proc_NFKC(reinterpret_cast<const utf8proc_uint8_t*>(bytes.c_str())), std::free);
  ensure(form != nullptr, "utf8proc cannot normalise a character");
  return std::max(bytes.size(), std::string_view(reinterpret_cast<const char*>(form.get())).size());
}

Text normalize(TextView text, std::span<const NormalizerStep> steps, Origins origins) {
  Text result(text.begin(), text.end());
  for (const NormalizerStep& step : steps) {
    switch (step.kind) {
      case NormalizerStep::clean:
        result = clean(std::move(result));
        break;
      case NormalizerStep::space_ideographs:
        result = space_ideographs(result);
        break;
      case NormalizerStep::nfd:
        result = replace(result, decompose(result));
        break;
      case NormalizerStep::nfc:
        result = replace(result, compose(decompose(result)));
        break;
      case NormalizerStep::strip_accents:
        remove(result, tables::accents);
        break;
      case NormalizerStep::strip_marks:
        remove(result, tables::marks);
        break;
      case NormalizerStep::lowercase:
        result = lowercase(result);
        break;
      case NormalizerStep::prepend:
        if (!result.empty()) result.insert(result.begin(), {step.added, result.front().origin});
        break;
      case NormalizerStep::replace:
        for (Character& character : result) {
          if (character.code == step.removed) character.code = step.added;
        }
        break;
      case NormalizerStep::map:
        result = apply_map(result, step.rules, origins);
        break;
    }
  }
  return result;
}

}  // namespace tercet
