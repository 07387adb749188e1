// GGUF names a kind of tokenizer rather than listing its parts. Here each kind gets them.

#include <set>
#include <unordered_set>
#include <utility>

#include "models/checked_json.h"
#include "models/tokenizer/gguf_tokenizer.h"
#include "models/tokenizer/json_parts.h"
#include "models/tokenizer/layout.h"
#include "models/tokenizer/pattern.h"
#include "models/tokenizer/unicode.h"

namespace tercet {
namespace {

using Json = nlohmann::json;
using Step = NormalizerStep;

constexpr std::string_view space_mark = "\u2581";

struct StoredToken {
  std::string text;
  GgufTokenType type = GgufTokenType::normal;
};

std::vector<StoredToken> read_tokens(const Json& stored) {
  std::vector<StoredToken> tokens;
  for (const Json& token : stored.at("tokens")) {
    StoredToken next{.type =
                         static_cast<GgufTokenType>(read_index(stored.at("token_type").at(tokens.size())))};
    if (token.is_array()) {
      for (const Json& byte : token) next.text.push_back(static_cast<char>(read_index(byte)));
    } else {
      next.text = token.get<std::string>();
    }
    tokens.push_back(std::move(next));
  }
  return tokens;
}

/// The id in `role`, if the file has one.
std::optional<std::int32_t> named_id(const Json& stored, const char* role) {
  if (!stored.contains(role)) return std::nullopt;
  const std::int32_t id = read_index(stored.at(role));
  if (static_cast<std::size_t>(id) >= stored.at("tokens").size()) {
    fail(ErrorKind::bad_input, "the tokenizer is malformed: it has no token ", id, ".");
  }
  return id;
}

std::int32_t needed_id(const Json& stored, const char* role) {
  if (const std::optional<std::int32_t> id = named_id(stored, role)) return *id;
  fail(ErrorKind::bad_input, "the tokenizer needs tokenizer.ggml.", role,
       "_token_id, which the GGUF file lacks. Convert the model again.");
}

TemplateSpec read_layout(const Json& stored, bool add_start) {
  const auto id_if = [&](bool wanted, const char* role) {
    return wanted ? std::optional(needed_id(stored, role)) : std::nullopt;
  };
  return template_between(id_if(member_or(stored, "add_bos_token", add_start), "bos"),
                          id_if(member_or(stored, "add_eos_token", false), "eos"));
}

WordModelSpec read_pieces(const Json& stored, const Json& options, const std::vector<StoredToken>& tokens) {
  FallbackSpec fallback{.bytes = true, .fuse_unknown = true};
  if (const auto unknown = named_id(stored, "unknown")) fallback.unknown = tokens[*unknown].text;
  if (options.contains("merges")) {
    // As with scores, text forms only normal tokens.
    std::unordered_set<std::string_view> others;
    for (const auto& [text, type] : tokens) {
      if (type != GgufTokenType::normal) others.insert(text);
    }
    BpeSpec model{.merges = read_merges(options.at("merges")), .fallback = fallback};
    std::erase_if(model.merges, [&](const auto& merge) {
      return others.contains(merge.first) || others.contains(merge.second) ||
             others.contains(merge.first + merge.second);
    });
    return model;
  }
  ScoredBpeSpec model{.fallback = fallback};
  for (std::size_t id = 0; id < tokens.size(); ++id) {
    if (tokens[id].type == GgufTokenType::normal) {
      model.scores.emplace_back(tokens[id].text, stored.at("scores").at(id).get<double>());
    }
  }
  return model;
}

TokenizerSpec read_sentence_piece(const Json& stored, const Json& options,
                                  const std::vector<StoredToken>& tokens) {
  const std::string scheme = member_or(options, "prepend_scheme", std::string("always"));
  if (scheme != "always" && scheme != "first" && scheme != "never")
    unsupported("metaspace.prepend_scheme", scheme, "always, first, never");
  TokenizerSpec spec{.word_model = read_pieces(stored, options, tokens),
                     .layout = read_layout(stored, true),
                     .decoder = {.byte_tokens = true, .space_mark = std::string(space_mark)}};
  if (member_or(stored, "add_space_prefix", true)) {
    spec.decoder.start = DecoderSpec::Start::without_one_space;
    if (scheme == "first") {
      spec.pre_tokenizer.emplace_back(
          MetaspaceSpec{.mark = U'\u2581', .prefix = MetaspaceSpec::Prefix::first, .split = false});
      return spec;
    }
    spec.normalizer.push_back({Step::prepend, U' '});
  }
  spec.normalizer.push_back({Step::replace, U'\u2581', U' '});
  return spec;
}

TokenizerSpec read_byte_level(const Json& stored, const Json& options) {
  if (const auto scheme = member_or(options, "prepend_scheme", std::string("never")); scheme != "never")
    unsupported("metaspace.prepend_scheme", scheme, "never, for a byte-level vocabulary");
  const auto kind = stored.at("pre").get<std::string>();
  const bool llama3 = kind == "llama-bpe" || kind == "llama3" || kind == "llama-v3";
  TokenizerSpec spec{.layout = read_layout(stored, llama3), .decoder = {.byte_level = true}};
  if (kind == "qwen2") spec.normalizer.push_back({Step::nfc});
  const bool own_pattern = llama3 || kind == "qwen2";
  if (own_pattern) {
    spec.pre_tokenizer.emplace_back(SplitSpec{llama3 ? llama3_pattern : qwen2_pattern});
  } else if (kind == "smollm") {
    spec.pre_tokenizer.emplace_back(SplitSpec{digit_pattern});
  } else if (kind != "gpt-2") {
    unsupported("pre-tokenizer", kind, "gpt-2, llama-bpe, llama3, llama-v3, qwen2, smollm");
  }
  spec.pre_tokenizer.emplace_back(ByteLevelSpec{.split = !own_pattern});
  spec.word_model = BpeSpec{.merges = read_merges(stored.at("merges")), .ignore_merges = llama3};
  return spec;
}

/// GGUF marks the tokens that start a word, and this moves the marks to those that continue one. Most files
/// do not record whether the model is cased, but only a cased one has words with capitals.
TokenizerSpec read_word_piece(const Json& stored, const Json& options, std::vector<StoredToken>& tokens) {
  bool cased = false;
  for (auto& [text, type] : tokens) {
    if (type != GgufTokenType::normal || (text.starts_with('[') && text.ends_with(']'))) continue;
    if (text.starts_with(space_mark)) {
      text.erase(0, space_mark.size());
    } else {
      text.insert(0, "##");
    }
    cased = cased || (text.size() == 1 && text[0] >= 'A' && text[0] <= 'Z');
  }
  TokenizerSpec spec{.normalizer = {{Step::clean}, {Step::space_ideographs}},
                     .pre_tokenizer = {BertWordsSpec{}},
                     .word_model = WordPieceSpec{tokens[needed_id(stored, "unknown")].text, "##", 100},
                     .layout = template_between(needed_id(stored, "bos"), needed_id(stored, "eos")),
                     .decoder = {.spaced = true, .continuation_prefix = "##", .tidy_punctuation = true}};
  spec.layout.pair.erase(spec.layout.pair.begin() + 3);  // The second text has no [CLS].
  const bool lowercase = member_or(options, "lowercase", !cased);
  if (member_or(options, "strip_accents", lowercase))
    spec.normalizer.insert(spec.normalizer.end(), {{Step::nfd}, {Step::strip_accents}});
  if (lowercase) spec.normalizer.push_back({Step::lowercase});
  return spec;
}

std::set<std::int32_t> listed_ids(const Json& options, const char* name) {
  std::set<std::int32_t> ids;
  for (const Json& id : options.value(name, Json())) ids.insert(read_index(id));
  return ids;
}

void add_tokens(const std::vector<StoredToken>& tokens, const Json& options, TokenizerSpec& spec) {
  const std::set<std::int32_t> strip_left = listed_ids(options, "strip_left");
  const std::set<std::int32_t> keep_right = listed_ids(options, "strip_right_except");
  const bool strip_right = options.contains("strip_right_except");
  spec.vocabulary.reserve(tokens.size());
  std::int32_t id = -1;
  for (const auto& [text, type] : tokens) {
    ++id;
    if (type == GgufTokenType::unused) continue;
    if (const auto [entry, is_new] = spec.vocabulary.emplace(text, id); !is_new) {
      spec.shadowed_tokens.emplace_back(text, std::exchange(entry->second, id));
    }
    const bool special = type == GgufTokenType::control || type == GgufTokenType::unknown;
    if ((special || type == GgufTokenType::user_defined) && is_utf8(text)) {
      spec.added_tokens.push_back({.content = text,
                                   .id = id,
                                   .special = special,
                                   .strip_left = strip_left.contains(id),
                                   .strip_right = strip_right && !keep_right.contains(id)});
    }
  }
}

}  // namespace

TokenizerSpec read_gguf_spec(const TokenizerFiles& files) {
  return reading_json("the tokenizer", [&] {
    const Json stored = parse_checked_json(files.at(gguf_tokenizer_file), gguf_tokenizer_file);
    if (const std::int32_t version = read_index(stored.at("version"));
        version < 1 || version > gguf_tokenizer_version) {
      fail(ErrorKind::bad_input, "the model's tokenizer is stored in version ", version, ". Update Tercet.");
    }
    std::vector<StoredToken> tokens = read_tokens(stored);
    const auto model = stored.at("model").get<std::string>();
    const Json options = stored.value("options", Json::object());
    TokenizerSpec spec;
    if (model == "llama") {
      spec = read_sentence_piece(stored, options, tokens);
    } else if (model == "gpt2") {
      spec = read_byte_level(stored, options);
    } else if (model == "bert") {
      spec = read_word_piece(stored, options, tokens);
    } else {
      unsupported("model", model, "llama, gpt2, bert");
    }
    add_tokens(tokens, options, spec);
    return spec;
  });
}

}  // namespace tercet
