#include "models/tokenizer/json_parts.h"

#include <limits>

#include "models/checked_json.h"
#include "models/tokenizer/character_map.h"
#include "models/tokenizer/pattern.h"
#include "models/tokenizer/unicode.h"

namespace tercet {
namespace {

using Json = nlohmann::json;

constexpr std::size_t max_steps = 32;

std::pair<std::string, std::string> read_merge(const Json& merge) {
  if (merge.is_array() && merge.size() == 2)
    return {merge[0].get<std::string>(), merge[1].get<std::string>()};
  const auto& line = merge.get_ref<const std::string&>();
  const std::size_t space = line.find(' ');
  if (space == std::string::npos || space != line.rfind(' ')) {
    fail(ErrorKind::bad_input, "the tokenizer is malformed: the merge \"", line, "\" is not two tokens.");
  }
  return {line.substr(0, space), line.substr(space + 1)};
}

/// Calls `read(type, step)` for each step of a part that may be null or a Sequence, whose list is `key`.
template <class Read>
void for_each_step(const Json& part, const char* key, const Read& read) {
  if (part.is_null()) return;
  const auto type = part.at("type").get<std::string>();
  if (type != "Sequence") return read(type, part);
  for (const Json& inner : part.at(key)) for_each_step(inner, key, read);
}

void limit_steps(std::size_t steps, const char* part) {
  if (steps > max_steps)
    fail(ErrorKind::bad_input, "the tokenizer's ", part, " has more than ", max_steps, " steps.");
}

char32_t read_character(const Json& value) {
  const auto& text = value.get_ref<const std::string&>();
  const Text characters = decode_utf8(text, "the tokenizer");
  if (characters.size() != 1) unsupported("replacement or prefix", text, "a single character");
  return characters.front().code;
}

char32_t read_replaced(const Json& part) {
  if (part.at("pattern").contains("Regex")) unsupported("pattern of Replace", "Regex", "String");
  return read_character(part.at("pattern").at("String"));
}

MetaspaceSpec read_metaspace(const Json& part) {
  using Prefix = MetaspaceSpec::Prefix;
  MetaspaceSpec spec{.mark = read_character(part.at("replacement")), .split = member_or(part, "split", true)};
  const std::string scheme = member_or(part, "prepend_scheme", std::string("always"));
  if (scheme == "never" || !member_or(part, "add_prefix_space", true)) {
    spec.prefix = Prefix::never;
  } else if (scheme == "first") {
    spec.prefix = Prefix::first;
  } else if (scheme != "always") {
    unsupported("prepend_scheme", scheme, "always, first, never");
  }
  return spec;
}

SplitSpec read_split(const Json& part) {
  const auto behavior = part.at("behavior").get<std::string>();
  // Inverting swaps matches with the stretches between them, and this behaviour keeps both.
  if (behavior != "Isolated") unsupported("Split behavior", behavior, "Isolated");
  if (!part.at("pattern").contains("Regex")) unsupported("pattern of Split", "String", "Regex");
  return {part.at("pattern").at("Regex").get<std::string>()};
}

/// Steps are supported in the order that published decoders have them, which `stage` follows.
void read_decoder_step(const std::string& type, const Json& part, DecoderSpec& spec, int& stage) {
  using Start = DecoderSpec::Start;
  const auto reach = [&](int first, int last) {
    if (stage > first) return false;
    stage = last + 1;
    return true;
  };
  if (type == "ByteLevel" && reach(0, 3)) {
    spec.byte_level = true;
  } else if (type == "WordPiece" && reach(0, 3)) {
    spec = {.spaced = true,
            .continuation_prefix = member_or(part, "prefix", std::string("##")),
            .tidy_punctuation = member_or(part, "cleanup", true)};
  } else if (type == "Metaspace" && reach(0, 0)) {
    const MetaspaceSpec metaspace = read_metaspace(part);
    append_utf8(spec.space_mark, metaspace.mark);
    if (metaspace.prefix != MetaspaceSpec::Prefix::never) spec.start = Start::without_marks;
  } else if (type == "Replace" && part.at("content") == " " && reach(0, 0)) {
    append_utf8(spec.space_mark, read_replaced(part));
  } else if (type == "ByteFallback" && reach(1, 1)) {
    spec.byte_tokens = true;
  } else if (type == "Strip" && stage == 3 && spec.start == Start::unchanged && part.at("content") == " " &&
             part.at("start") == 1 && part.at("stop") == 0) {
    spec.start = Start::without_one_space;
  } else if (type != "Fuse" || !reach(2, 2)) {
    unsupported("decoder", type,
                "ByteLevel; WordPiece; Metaspace or Replace by a space, then ByteFallback, Fuse and Strip of "
                "one space");
  }
}

}  // namespace

void unsupported(const char* part, const std::string& name, const char* supported) {
  fail(ErrorKind::bad_input, "the tokenizer's ", part, " \"", name,
       "\" is not supported (supported: ", supported, ").");
}

std::int32_t read_index(const Json& value) {
  if (!value.is_number_unsigned() || value.get<std::uint64_t>() > std::numeric_limits<std::int32_t>::max()) {
    fail(ErrorKind::bad_input, "the tokenizer is malformed: ", value.dump(-1, ' ', true).substr(0, 40),
         " stands where an id or a length should.");
  }
  return value.get<std::int32_t>();
}

std::vector<std::pair<std::string, std::string>> read_merges(const Json& merges) {
  std::vector<std::pair<std::string, std::string>> pairs;
  pairs.reserve(merges.size());
  for (const Json& merge : merges) pairs.push_back(read_merge(merge));
  return pairs;
}

std::vector<NormalizerStep> read_normalizer(const Json& part) {
  using Step = NormalizerStep;
  std::vector<Step> steps;
  for_each_step(part, "normalizers", [&](const std::string& type, const Json& step) {
    if (type == "BertNormalizer") {
      const bool lowercase = member_or(step, "lowercase", true);
      if (member_or(step, "clean_text", true)) steps.push_back({Step::clean});
      if (member_or(step, "handle_chinese_chars", true)) steps.push_back({Step::space_ideographs});
      if (member_or(step, "strip_accents", lowercase))
        steps.insert(steps.end(), {{Step::nfd}, {Step::strip_accents}});
      if (lowercase) steps.push_back({Step::lowercase});
    } else if (type == "Lowercase") {
      steps.push_back({Step::lowercase});
    } else if (type == "NFC") {
      steps.push_back({Step::nfc});
    } else if (type == "NFD") {
      steps.push_back({Step::nfd});
    } else if (type == "StripAccents") {
      steps.push_back({Step::strip_marks});
    } else if (type == "Prepend") {
      steps.push_back({Step::prepend, read_character(step.at("prepend"))});
    } else if (type == "Replace") {
      const char32_t removed = read_replaced(step);
      steps.push_back({Step::replace, read_character(step.at("content")), removed});
    } else if (type == "Precompiled") {
      const auto& encoded = step.at("precompiled_charsmap").get_ref<const std::string&>();
      steps.push_back({.kind = Step::map, .rules = read_character_map(encoded)});
    } else {
      unsupported(
          "normalizer", type,
          "BertNormalizer, Lowercase, NFC, NFD, StripAccents, Precompiled, Prepend, Replace, Sequence");
    }
    limit_steps(steps.size(), "normalizer");
  });
  return steps;
}

std::vector<PreTokenizerStep> read_pre_tokenizer(const Json& part) {
  std::vector<PreTokenizerStep> steps;
  for_each_step(part, "pretokenizers", [&](const std::string& type, const Json& step) {
    if (type == "BertPreTokenizer") {
      steps.emplace_back(BertWordsSpec{});
    } else if (type == "WhitespaceSplit") {
      steps.emplace_back(WhitespaceSplitSpec{});
    } else if (type == "Digits") {
      steps.emplace_back(
          SplitSpec{concat(digit_pattern, member_or(step, "individual_digits", false) ? "" : "+")});
    } else if (type == "Split") {
      steps.emplace_back(read_split(step));
    } else if (type == "ByteLevel") {
      steps.emplace_back(
          ByteLevelSpec{member_or(step, "add_prefix_space", true), member_or(step, "use_regex", true)});
    } else if (type == "Metaspace") {
      steps.emplace_back(read_metaspace(step));
    } else {
      unsupported("pre-tokenizer", type,
                  "BertPreTokenizer, ByteLevel, Digits, Metaspace, Split, WhitespaceSplit, Sequence");
    }
    limit_steps(steps.size(), "pre-tokenizer");
  });
  return steps;
}

DecoderSpec read_decoder(const Json& part) {
  DecoderSpec spec{.spaced = part.is_null()};
  try {
    reading_json("the tokenizer's decoder", [&] {
      int stage = 0;
      for_each_step(part, "decoders", [&](const std::string& type, const Json& step) {
        read_decoder_step(type, step, spec, stage);
      });
    });
  } catch (const Error& error) {
    spec.refusal = error.what();
  }
  return spec;
}

}  // namespace tercet
