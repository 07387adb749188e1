#include "models/tokenizer/tokenizer_json.h"

#include <array>
#include <charconv>
#include <cmath>

#include "models/checked_json.h"
#include "models/tokenizer/description.h"
#include "models/tokenizer/json_parts.h"
#include "models/tokenizer/layout.h"

namespace tercet {
namespace {

using Json = nlohmann::json;
using Kind = TemplateItem::Kind;

constexpr std::size_t max_template_items = 256;

BpeSpec read_bpe(const Json& part) {
  const auto refuse_if = [](bool used, const char* option) {
    if (used) unsupported("BPE option", option, "unk_token, fuse_unk, byte_fallback, ignore_merges");
  };
  refuse_if(member_or(part, "dropout", 0.0) != 0, "dropout");
  for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    refuse_if(!member_or(part, affix, std::string()).empty(), affix);
  }
  BpeSpec spec{.merges = read_merges(part.at("merges")),
               .fallback = {.bytes = member_or(part, "byte_fallback", false),
                            .fuse_unknown = member_or(part, "fuse_unk", false)},
               .ignore_merges = member_or(part, "ignore_merges", false)};
  if (auto unknown = member_or(part, "unk_token", std::string()); !unknown.empty()) {
    spec.fallback.unknown = std::move(unknown);
  }
  return spec;
}

/// `tokenizers` rounds a number's digits to a double before it divides them by a power of ten. That moves a
/// quarter of XLM-RoBERTa's scores by their last bit, which can decide between "-" "----" and "----" "-".
double read_score(const Json& value) {
  const auto score = value.get<double>();
  std::array<char, 32> buffer{};
  const auto [end, error] =
      std::to_chars(buffer.data(), buffer.data() + buffer.size(), score, std::chars_format::fixed);
  if (error != std::errc()) return score;
  std::string digits(buffer.data(), end);
  const std::size_t point = digits.find('.');
  if (point == std::string::npos) return score;
  digits.erase(point, 1);
  return static_cast<double>(std::stoll(digits)) / std::pow(10.0, digits.size() - point);
}

UnigramSpec read_unigram(const Json& part) {
  if (member_or(part, "byte_fallback", false)) unsupported("Unigram option", "byte_fallback", "unk_id");
  UnigramSpec spec{.unknown = read_index(part.at("unk_id"))};
  for (const Json& entry : part.at("vocab").get_ref<const Json::array_t&>())
    spec.scores.push_back(read_score(entry.at(1)));
  if (spec.unknown >= std::ssize(spec.scores))
    fail(ErrorKind::bad_input, "the tokenizer is malformed: its unk_id is outside its vocabulary.");
  return spec;
}

/// Early files do not name their model's type; its fields tell.
std::string model_type(const Json& part) {
  if (part.contains("type")) return part.at("type").get<std::string>();
  if (part.contains("merges")) return "BPE";
  if (part.contains("max_input_chars_per_word")) return "WordPiece";
  return part.at("vocab").is_array() ? "Unigram" : "WordLevel";
}

WordModelSpec read_word_model(const Json& part) {
  const std::string type = model_type(part);
  if (type == "BPE") return read_bpe(part);
  if (type == "Unigram") return read_unigram(part);
  if (type != "WordPiece") unsupported("model", type, "WordPiece, BPE, Unigram");
  return WordPieceSpec{part.at("unk_token").get<std::string>(),
                       part.at("continuing_subword_prefix").get<std::string>(),
                       static_cast<std::size_t>(read_index(part.at("max_input_chars_per_word")))};
}

/// Unigram lists its tokens in the order of their ids, and the other models name each token's id.
void read_vocabulary(const Json& tokens, TokenizerSpec& spec) {
  spec.vocabulary.reserve(tokens.size());
  if (!std::holds_alternative<UnigramSpec>(spec.word_model)) {
    for (const auto& [token, id] : tokens.get_ref<const Json::object_t&>())
      spec.vocabulary.emplace(token, read_index(id));
    return;
  }
  for (auto id = static_cast<std::int32_t>(tokens.size()); id-- > 0;) {
    const auto& token = tokens[id].at(0).get_ref<const std::string&>();
    if (!spec.vocabulary.emplace(token, id).second) spec.shadowed_tokens.emplace_back(token, id);
  }
}

std::vector<TemplateItem> read_template_items(const Json& items, const Json& special_tokens) {
  std::vector<TemplateItem> result;
  for (const Json& item : items) {
    const bool is_text = item.contains("Sequence");
    const Json& fields = item.at(is_text ? "Sequence" : "SpecialToken");
    const auto name = fields.at("id").get<std::string>();
    const std::int32_t type_id = read_index(fields.at("type_id"));
    if (is_text) {
      if (name != "A" && name != "B") unsupported("template text", name, "A, B");
      result.push_back({name == "A" ? Kind::first_text : Kind::second_text, type_id});
    } else {
      for (const Json& id : special_tokens.at(name).at("ids"))
        result.push_back({Kind::token, type_id, read_index(id)});
    }
    if (result.size() > max_template_items) {
      fail(ErrorKind::bad_input, "the tokenizer's template has more than ", max_template_items, " tokens.");
    }
  }
  return result;
}

/// Changes `spec`, which `templated` says has been given special tokens already.
void read_post_processor(const Json& part, TemplateSpec& spec, bool& templated) {
  if (part.is_null()) return;
  const TemplateItem first{Kind::first_text, 0};
  const auto type = part.at("type").get<std::string>();
  if (type == "Sequence") {
    for (const Json& inner : part.at("processors")) read_post_processor(inner, spec, templated);
    return;
  }
  if (type != "ByteLevel" && std::exchange(templated, true)) {
    unsupported("post-processor", "Sequence", "one template with ByteLevel");
  }
  const auto token = [&](const char* name, std::int32_t type_id) {
    return TemplateItem{Kind::token, type_id, read_index(part.at(name).at(1))};
  };
  if (type == "TemplateProcessing") {
    spec.single = read_template_items(part.at("single"), part.at("special_tokens"));
    spec.pair = read_template_items(part.at("pair"), part.at("special_tokens"));
  } else if (type == "BertProcessing") {
    spec.single = {token("cls", 0), first, token("sep", 0)};
    spec.pair = {token("cls", 0), first, token("sep", 0), {Kind::second_text, 1}, token("sep", 1)};
  } else if (type == "RobertaProcessing") {
    const TemplateItem separator = token("sep", 0);
    spec.single = {token("cls", 0), first, separator};
    spec.pair = {token("cls", 0), first, separator, separator, {Kind::second_text, 0}, separator};
  } else if (type != "ByteLevel") {
    unsupported("post-processor", type,
                "TemplateProcessing, BertProcessing, RobertaProcessing, ByteLevel, Sequence");
  }
  if (type == "RobertaProcessing" || type == "ByteLevel") {
    spec.trim_offsets = member_or(part, "trim_offsets", true);
    spec.keep_first_space = member_or(part, "add_prefix_space", true);
  }
}

AddedToken read_added_token(const Json& token) {
  const bool special = member_or(token, "special", false);
  return {.content = token.at("content").get<std::string>(),
          .id = read_index(token.at("id")),
          .special = special,
          .normalized = member_or(token, "normalized", !special),
          .single_word = member_or(token, "single_word", false),
          .strip_left = member_or(token, "lstrip", false),
          .strip_right = member_or(token, "rstrip", false)};
}

}  // namespace

TokenizerSpec read_tokenizer_spec(const TokenizerFiles& files) {
  return reading_json("the tokenizer", [&] {
    Json description = describe_tokenizer(files);
    TokenizerSpec spec;
    spec.word_model = read_word_model(description.at("model"));
    spec.normalizer = read_normalizer(description["normalizer"]);
    spec.pre_tokenizer = read_pre_tokenizer(description["pre_tokenizer"]);
    spec.decoder = read_decoder(description["decoder"]);
    spec.layout = template_between({}, {});
    bool templated = false;
    read_post_processor(description["post_processor"], spec.layout, templated);
    spec.layout.cut_start = member_or(description["truncation"], "direction", std::string()) == "Left";
    read_vocabulary(description.at("model").at("vocab"), spec);
    for (const Json& token : description["added_tokens"])
      spec.added_tokens.push_back(read_added_token(token));
    return spec;
  });
}

}  // namespace tercet
