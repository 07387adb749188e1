#include "models/tokenizer/tokenizer_json.h"

#include <limits>

#include "models/checked_json.h"
#include "models/tokenizer/description.h"

namespace tercet {
namespace {

using Json = nlohmann::json;
using Kind = TemplateItem::Kind;

constexpr std::size_t max_normalizer_steps = 32;
constexpr std::size_t max_template_items = 256;

[[noreturn]] void unsupported(const char* part, const std::string& name, const char* supported) {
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

void read_normalizer(const Json& part, std::vector<NormalizerStep>& steps) {
  if (part.is_null()) return;
  const auto type = part.at("type").get<std::string>();
  if (type == "BertNormalizer") {
    const bool lowercase = member_or(part, "lowercase", true);
    if (member_or(part, "clean_text", true)) steps.push_back(NormalizerStep::clean);
    if (member_or(part, "handle_chinese_chars", true)) steps.push_back(NormalizerStep::space_ideographs);
    if (member_or(part, "strip_accents", lowercase)) {
      steps.insert(steps.end(), {NormalizerStep::nfd, NormalizerStep::strip_accents});
    }
    if (lowercase) steps.push_back(NormalizerStep::lowercase);
  } else if (type == "Lowercase") {
    steps.push_back(NormalizerStep::lowercase);
  } else if (type == "NFC") {
    steps.push_back(NormalizerStep::nfc);
  } else if (type == "NFD") {
    steps.push_back(NormalizerStep::nfd);
  } else if (type == "StripAccents") {
    steps.push_back(NormalizerStep::strip_marks);
  } else if (type == "Sequence") {
    for (const Json& inner : part.at("normalizers")) read_normalizer(inner, steps);
  } else {
    unsupported("normalizer", type, "BertNormalizer, Lowercase, NFC, NFD, StripAccents, Sequence");
  }
  if (steps.size() > max_normalizer_steps) {
    fail(ErrorKind::bad_input, "the tokenizer's normalizer has more than ", max_normalizer_steps, " steps.");
  }
}

PreTokenizerSpec read_pre_tokenizer(const Json& part) {
  if (part.is_null()) return WholeTextSpec{};
  const auto type = part.at("type").get<std::string>();
  if (type == "BertPreTokenizer") return BertWordsSpec{};
  if (type != "ByteLevel") unsupported("pre-tokenizer", type, "BertPreTokenizer, ByteLevel");
  return ByteLevelSpec{member_or(part, "add_prefix_space", true), member_or(part, "use_regex", true)};
}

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

BpeSpec read_bpe(const Json& part) {
  const auto refuse_if = [](bool used, const char* option) {
    if (used) unsupported("BPE option", option, "unk_token, fuse_unk, ignore_merges");
  };
  refuse_if(member_or(part, "dropout", 0.0) != 0, "dropout");
  refuse_if(member_or(part, "byte_fallback", false), "byte_fallback");
  for (const char* affix : {"continuing_subword_prefix", "end_of_word_suffix"}) {
    refuse_if(!member_or(part, affix, std::string()).empty(), affix);
  }
  BpeSpec spec{.fuse_unknown = member_or(part, "fuse_unk", false),
               .ignore_merges = member_or(part, "ignore_merges", false)};
  if (auto unknown = member_or(part, "unk_token", std::string()); !unknown.empty()) {
    spec.unknown = std::move(unknown);
  }
  for (const Json& merge : part.at("merges")) spec.merges.push_back(read_merge(merge));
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
  if (type != "WordPiece") unsupported("model", type, "WordPiece, BPE");
  return WordPieceSpec{part.at("unk_token").get<std::string>(),
                       part.at("continuing_subword_prefix").get<std::string>(),
                       static_cast<std::size_t>(read_index(part.at("max_input_chars_per_word")))};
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

TemplateSpec read_post_processor(const Json& part) {
  const TemplateItem first{Kind::first_text, 0};
  TemplateSpec spec{.single = {first}, .pair = {first, {Kind::second_text, 1}}};
  if (part.is_null()) return spec;
  const auto type = part.at("type").get<std::string>();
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
    unsupported("post-processor", type, "TemplateProcessing, BertProcessing, RobertaProcessing, ByteLevel");
  }
  if (type == "RobertaProcessing" || type == "ByteLevel") {
    spec.trim_offsets = member_or(part, "trim_offsets", true);
    spec.keep_first_space = member_or(part, "add_prefix_space", true);
  }
  return spec;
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
    read_normalizer(description["normalizer"], spec.normalizer);
    spec.pre_tokenizer = read_pre_tokenizer(description["pre_tokenizer"]);
    spec.layout = read_post_processor(description["post_processor"]);
    const auto& vocabulary = description.at("model").at("vocab").get_ref<const Json::object_t&>();
    spec.vocabulary.reserve(vocabulary.size());
    for (const auto& [token, id] : vocabulary) spec.vocabulary.emplace(token, read_index(id));
    for (const Json& token : description["added_tokens"])
      spec.added_tokens.push_back(read_added_token(token));
    return spec;
  });
}

}  // namespace tercet
