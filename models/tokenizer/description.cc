#include "models/tokenizer/description.h"

#include <algorithm>
#include <charconv>

#include "models/checked_json.h"
#include "models/tokenizer/pattern.h"
#include "models/tokenizer/tokenizer_class.h"
#include "models/tokenizer/tokenizer_config.h"
#include "models/tokenizer/unicode.h"

namespace tercet {
namespace {

using Json = nlohmann::json;

/// Takes any line ending. Drops a byte-order mark, and blanks at the ends of lines.
std::vector<std::string> split_lines(const TokenizerFiles& files, const std::string& name) {
  std::string_view text = files.at(name);
  decode_utf8(text, name);
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  std::vector<std::string> lines;
  while (!text.empty()) {
    const std::string_view line = text.substr(0, text.find_first_of("\r\n"));
    text.remove_prefix(line.size());
    if (text.starts_with('\r')) text.remove_prefix(1);
    if (text.starts_with('\n')) text.remove_prefix(1);
    lines.emplace_back(line.substr(0, line.find_last_not_of(" \t") + 1));
  }
  return lines;
}

/// A bare vocabulary does not say how to split text. Only the class does.
void require_class(const Json& config, const char* file, std::initializer_list<std::string_view> known) {
  const std::string name = tokenizer_class(config);
  if (!name.empty() && std::find(known.begin(), known.end(), name) == known.end()) {
    fail(ErrorKind::bad_input, "the tokenizer class \"", name, "\" is not supported with ", file,
         ". Save the tokenizer with a tokenizer.json.");
  }
}

void default_tokens(Json& config, std::initializer_list<std::pair<const char*, const char*>> defaults) {
  for (const auto& [name, token] : defaults) {
    if (config[name].is_null()) config[name] = token;
  }
}

Json describe_word_piece(const TokenizerFiles& files, Json& config) {
  require_class(config, "vocab.txt", {"BertTokenizer", "DistilBertTokenizer", "ElectraTokenizer"});
  default_tokens(config, {{"unk_token", "[UNK]"},
                          {"sep_token", "[SEP]"},
                          {"pad_token", "[PAD]"},
                          {"cls_token", "[CLS]"},
                          {"mask_token", "[MASK]"}});
  Json description = Json::parse(R"({
    "normalizer": {"type": "BertNormalizer"},
    "pre_tokenizer": {"type": "BertPreTokenizer"},
    "model": {"type": "WordPiece", "continuing_subword_prefix": "##", "max_input_chars_per_word": 100, "vocab": {}},
    "decoder": {"type": "WordPiece"},
    "post_processor": {"type": "BertProcessing"}})");
  description["model"]["unk_token"] = content_of(config["unk_token"]);
  Json& vocabulary = description["model"]["vocab"];
  std::size_t id = 0;
  for (const std::string& token : split_lines(files, "vocab.txt")) vocabulary[token] = id++;
  return description;
}

/// Where the files name no class, the vocabulary tells GPT-2's from RoBERTa's.
Json describe_byte_level(const TokenizerFiles& files, Json& config) {
  require_class(config, "vocab.json", {"RobertaTokenizer", "GPT2Tokenizer", "Qwen2Tokenizer"});
  Json description = Json::parse(R"({
    "pre_tokenizer": {"type": "ByteLevel", "add_prefix_space": false},
    "model": {"type": "BPE", "merges": []},
    "decoder": {"type": "ByteLevel"}})");
  const Json& vocabulary = description["model"]["vocab"] = parse_object(files, "vocab.json");
  Json& merges = description["model"]["merges"];
  for (std::string& line : split_lines(files, "merges.txt")) {
    if (!line.empty() && !line.starts_with("#version")) merges.push_back(std::move(line));
  }
  const std::string name = tokenizer_class(config);
  if (name == "RobertaTokenizer" ||
      (name.empty() && (vocabulary.contains("<s>") || config.contains("cls_token") ||
                        !vocabulary.contains("<|endoftext|>")))) {
    default_tokens(config, {{"bos_token", "<s>"},
                            {"eos_token", "</s>"},
                            {"unk_token", "<unk>"},
                            {"sep_token", "</s>"},
                            {"pad_token", "<pad>"},
                            {"cls_token", "<s>"},
                            {"mask_token", "<mask>"}});
    description["post_processor"] = {{"type", "RobertaProcessing"}, {"add_prefix_space", false}};
    return description;
  }
  for (const char* key : {"add_bos_token", "add_eos_token"}) {
    if (member_or(config, key, false))
      fail(ErrorKind::bad_input, key,
           " is not supported with vocab.json. Save the tokenizer with a tokenizer.json.");
  }
  default_tokens(config, {{"eos_token", "<|endoftext|>"}, {"unk_token", "<|endoftext|>"}});
  if (name == "Qwen2Tokenizer") {
    description["normalizer"] = {{"type", "NFC"}};
    const Json words = {{"type", "Split"}, {"behavior", "Isolated"}, {"pattern", {{"Regex", qwen2_pattern}}}};
    const Json bytes = {{"type", "ByteLevel"},
                        {"add_prefix_space", member_or(config, "add_prefix_space", false)},
                        {"use_regex", false}};
    description["pre_tokenizer"] = {{"type", "Sequence"}, {"pretokenizers", Json::array({words, bytes})}};
  }
  return description;
}

/// transformers 4 saves XLM-RoBERTa's tokenizer with steps that shorten runs of spaces. The class in
/// transformers 5 cuts at white space instead, as the original file and SentencePiece do.
void cut_at_white_space(Json& description) {
  if (member_or(description["pre_tokenizer"], "type", std::string()) != "Metaspace") return;
  description["pre_tokenizer"] = Json::parse(R"({"type": "Sequence", "pretokenizers": [
    {"type": "WhitespaceSplit"}, {"type": "Metaspace", "replacement": "\u2581"}]})");
  if (!description["normalizer"].contains("normalizers")) return;
  std::erase_if(description["normalizer"]["normalizers"].get_ref<Json::array_t&>(), [](const Json& step) {
    return step.at("type") == "Strip" || step.value("pattern", Json()) == Json{{"Regex", " {2,}"}};
  });
}

/// What tokenizer_config.json states wins over tokenizer.json, unless it names the generic class.
void apply_settings(const Json& config, Json& description) {
  if (const std::string side = member_or(config, "truncation_side", std::string()); !side.empty())
    description["truncation"] = {{"direction", side == "left" ? "Left" : "Right"}};
  if (is_generic(tokenizer_class(config))) return;
  if (tokenizer_class(config) == "XLMRobertaTokenizer" && description.at("model").at("vocab").is_array() &&
      member_or(config, "add_prefix_space", true))
    cut_at_white_space(description);
  const auto apply = [&](const char* setting, const char* part, const char* type, const char* field) {
    Json& target = description[part];
    if (config.contains(setting) && member_or(target, "type", std::string()) == type) {
      target[field] = config[setting];
    }
  };
  apply("do_lower_case", "normalizer", "BertNormalizer", "lowercase");
  apply("strip_accents", "normalizer", "BertNormalizer", "strip_accents");
  apply("tokenize_chinese_chars", "normalizer", "BertNormalizer", "handle_chinese_chars");
  apply("add_prefix_space", "pre_tokenizer", "ByteLevel", "add_prefix_space");
  apply("add_prefix_space", "post_processor", "RobertaProcessing", "add_prefix_space");
  apply("trim_offsets", "post_processor", "RobertaProcessing", "trim_offsets");
}

/// The special tokens that `config` names, by content.
std::map<std::string, Json> special_tokens(const Json& config) {
  std::map<std::string, Json> tokens;
  const auto add = [&](const Json& token) {
    if (token.is_null()) return;
    Json entry = token.is_object() ? token : Json{{"content", token}};
    entry["special"] = true;
    tokens.emplace(content_of(token), std::move(entry));
  };
  for (const auto& [name, token] : config.items()) {
    if (names_a_token(name, token)) add(token);
  }
  for (const char* name : token_lists) {
    for (const Json& token : config.value(name, Json())) add(token);
  }
  return tokens;
}

/// The added tokens of all the files, by content.
std::map<std::string, Json> added_tokens(const TokenizerFiles& files, const Json& config, Json& description) {
  const std::map<std::string, Json> special = special_tokens(config);
  std::map<std::string, Json> tokens;
  const Json listed = parse_object(files, "added_tokens.json");
  for (const auto& [content, id] : listed.items()) {
    tokens[content] = {{"content", content}, {"id", id}, {"special", special.contains(content)}};
  }
  for (const Json& token : description["added_tokens"]) tokens[content_of(token)] = token;
  const Json decoder = config.value("added_tokens_decoder", Json());
  for (const auto& [key, token] : decoder.items()) {
    std::size_t id = 0;
    const auto [end, error] = std::from_chars(key.data(), key.data() + key.size(), id);
    const bool is_number = error == std::errc() && end == key.data() + key.size();
    (tokens[content_of(token)] = token)["id"] = is_number ? Json(id) : Json(key);
  }
  for (const auto& [content, token] : special)
    tokens.try_emplace(content, token).first->second["special"] = true;

  const Json& vocabulary = description.at("model").at("vocab");
  for (auto& [content, token] : tokens) {
    if (vocabulary.contains(content)) token["id"] = vocabulary[content];
  }
  // Unigram's is a list of tokens with their scores.
  for (std::size_t id = 0; vocabulary.is_array() && id < vocabulary.size(); ++id) {
    const auto token = tokens.find(vocabulary[id].at(0).get_ref<const std::string&>());
    if (token != tokens.end()) token->second["id"] = id;
  }
  // A special token that no file gives an id has no embedding either.
  std::erase_if(tokens, [](const auto& entry) { return !entry.second.contains("id"); });
  return tokens;
}

Json read_config(const TokenizerFiles& files) {
  Json config = parse_object(files, tokenizer_config_file);
  if (!config.contains("added_tokens_decoder")) {
    const Json older = parse_object(files, "special_tokens_map.json");
    for (const auto& [name, token] : older.items()) config[name] = token;
  }
  return config;
}

}  // namespace

std::string named_token(const TokenizerFiles& files, const char* name) {
  return reading_json(tokenizer_config_file, [&] {
    const Json token = read_config(files).value(name, Json());
    return token.is_null() ? std::string() : content_of(token);
  });
}

Json describe_tokenizer(const TokenizerFiles& files) {
  Json config = read_config(files);
  const bool complete = files.contains("tokenizer.json");
  Json description;
  if (complete) {
    description = parse_object(files, "tokenizer.json");
  } else if (files.contains("vocab.json") && files.contains("merges.txt")) {
    description = describe_byte_level(files, config);
  } else if (files.contains("vocab.txt")) {
    description = describe_word_piece(files, config);
  } else {
    fail(ErrorKind::bad_input, "the model has no tokenizer files.");
  }
  apply_settings(config, description);

  const std::map<std::string, Json> tokens = added_tokens(files, config, description);
  Json& list = description["added_tokens"] = Json::array();
  for (const auto& [content, token] : tokens) list.push_back(token);
  if (complete || description["post_processor"].is_null()) return description;

  for (const std::string role : {"cls", "sep"}) {
    const std::string content = content_of(config[role + "_token"]);
    if (!tokens.contains(content)) {
      fail(ErrorKind::bad_input, "the tokenizer's vocabulary lacks \"", content, "\", its ", role,
           "_token. Download or save the tokenizer again.");
    }
    description["post_processor"][role] = Json::array({content, tokens.at(content).at("id")});
  }
  return description;
}

}  // namespace tercet
