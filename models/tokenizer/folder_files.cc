// Reads the tokenizer of a Hugging Face folder into the files that travel in a card. Whatever transformers
// would take from elsewhere, such as config.json or a class's defaults, is settled here.

#include <set>

#include "core/small_file.h"
#include "models/checkpoint/checkpoint_files.h"
#include "models/checkpoint/sentence_modules.h"
#include "models/gguf/gguf.h"
#include "models/tokenizer/description.h"
#include "models/tokenizer/gguf_tokenizer.h"
#include "models/tokenizer/tokenizer_class.h"
#include "models/tokenizer/tokenizer_config.h"
#include "models/tokenizer/unicode.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;
using Json = nlohmann::json;
using Family = TokenizerClass::Family;

class Folder {
 public:
  explicit Folder(fs::path path) : path_(std::move(path)) {}

  [[nodiscard]] bool has(const char* name) const { return has_file(path_, name); }

  /// Adds a file to `files`, if it is there.
  bool take(const char* name, TokenizerFiles& files) const {
    if (!has(name)) return false;
    const std::string& content = files[name] = read_small_file(path_ / name, max_json_mebibytes);
    refuse_lfs_pointer(path_ / name, content);
    decode_utf8(content, (path_ / name).string());
    return true;
  }

  /// Empty for a file that is not there.
  [[nodiscard]] Json object(const char* name) const {
    TokenizerFiles one;
    take(name, one);
    return parse_object(one, name);
  }

 private:
  fs::path path_;
};

void refuse_settings(const Json& config) {
  for (const char* key : {"auto_map", "fast_tokenizer_files", "fix_mistral_regex", "split_special_tokens"}) {
    if (const Json value = config.value(key, Json()); !value.empty() && value != false)
      fail(ErrorKind::bad_input, "the setting ", key, " in ", tokenizer_config_file, " is not supported.");
  }
  const std::string side = member_or(config, "truncation_side", std::string("right"));
  if (side != "left" && side != "right")
    fail(ErrorKind::bad_input, "truncation_side in ", tokenizer_config_file, " must be left or right.");
}

/// Leaves out the rest, such as the paths of the machine that saved it, since the model card is public.
Json needed_settings(const Json& config) {
  static const std::set<std::string> needed = {"tokenizer_class",        "do_lower_case",    "strip_accents",
                                               "tokenize_chinese_chars", "add_prefix_space", "trim_offsets",
                                               "added_tokens_decoder",   "model_max_length", "add_bos_token",
                                               token_lists[0],           token_lists[1]};
  Json kept = Json::object();
  for (const auto& [key, value] : config.items()) {
    if (needed.contains(key) || names_a_token(key, value) || (key == "add_eos_token" && value == true))
      kept[key] = value;
  }
  return kept;
}

/// The steps of a part of tokenizer.json, which is one step or a sequence of them under `list`.
Json steps_of(const Json& part, const char* list) {
  return part.is_object() ? part.value(list, Json::array({part})) : Json::array();
}

bool adds_prefix_space(Json& description) {
  for (const Json& step : steps_of(description["normalizer"], "normalizers")) {
    if (step.at("type") == "Prepend") return true;
  }
  for (const Json& step : steps_of(description["pre_tokenizer"], "pretokenizers")) {
    if (step.at("type") == "Metaspace")
      return step.value("prepend_scheme", "always") != "never" && step.value("add_prefix_space", true);
    if (step.at("type") == "ByteLevel") return step.value("add_prefix_space", true);
  }
  return false;
}

/// Whether it adds a token before a text, or else after it.
bool adds_token(Json& description, bool before) {
  for (const Json& step : steps_of(description["post_processor"], "processors")) {
    if (const Json items = step.value("single", Json()); items.is_array() && !items.empty())
      return (before ? items.front() : items.back()).contains("SpecialToken");
  }
  return false;
}

void require_agreement(const Json& config, const char* key, bool described) {
  if (member_or(config, key, described) == described) return;
  fail(ErrorKind::bad_input, key, " in ", tokenizer_config_file,
       " contradicts tokenizer.json, and transformers 4 and 5 resolve that differently. Remove the setting, "
       "or change tokenizer.json to match it.");
}

/// Adds to `kept` each default of the class that would change tokenizer.json, and so nothing to the settings
/// of a folder that is consistent.
void settle(const TokenizerClass& kind, const Json& config, Json description, Json& kept) {
  const auto is = [&](const char* part, const char* type) {
    return member_or(description[part], "type", std::string()) == type;
  };
  const auto by_default = [&](const char* setting, const Json& value, const Json& described) {
    if (!config.contains(setting) && described != value) kept[setting] = value;
  };
  if (kind.family == Family::bert && is("normalizer", "BertNormalizer")) {
    const Json& normalizer = description["normalizer"];
    by_default("do_lower_case", true, normalizer.value("lowercase", true));
    by_default("strip_accents", nullptr, normalizer.value("strip_accents", Json()));
    by_default("tokenize_chinese_chars", true, normalizer.value("handle_chinese_chars", true));
  } else if (kind.family == Family::byte_level && is("pre_tokenizer", "ByteLevel")) {
    by_default("add_prefix_space", false, adds_prefix_space(description));
  } else if (kind.family == Family::byte_level || kind.name == "XLMRobertaTokenizer" ||
             (kind.family == Family::llama && !is("decoder", "ByteLevel"))) {
    require_agreement(config, "add_prefix_space", adds_prefix_space(description));
  }
  if (kind.family == Family::llama || kind.name == "GPTNeoXTokenizer") {
    require_agreement(config, "add_bos_token", adds_token(description, true));
    require_agreement(config, "add_eos_token", adds_token(description, false));
  }
  if (member_or(description["truncation"], "direction", std::string()) == "Left" &&
      config.contains("truncation_side"))
    kept["truncation_side"] = config["truncation_side"];
}

/// Whether `files` would be read otherwise if nothing in them named the class.
bool needs_naming(const TokenizerClass& kind, const TokenizerFiles& files) {
  if (files.contains("tokenizer.json")) return kind.name == "XLMRobertaTokenizer";
  return kind.name == "MPNetTokenizer" || kind.name == "Qwen2Tokenizer";
}

void take_settings(const Folder& folder, const Json& config, TokenizerFiles& files) {
  refuse_settings(config);
  const Json model = folder.object("config.json");
  const TokenizerClass kind = find_tokenizer_class(config, model);
  Json kept = needed_settings(config);
  if (tokenizer_class(config).empty() && (!tokenizer_class(model).empty() || needs_naming(kind, files)))
    kept["tokenizer_class"] = kind.name;
  if (config.value("truncation_side", Json()) == "left") kept["truncation_side"] = "left";
  if (files.contains("tokenizer.json")) {
    const Json outline = parse_checked_json(files["tokenizer.json"], "tokenizer.json", /*skipped=*/"model");
    reading_json("tokenizer.json", [&] { settle(kind, config, outline, kept); });
  }
  if (folder.has(tokenizer_config_file) || !kept.empty()) files[tokenizer_config_file] = kept.dump();
  if (!config.contains("added_tokens_decoder")) {
    folder.take("special_tokens_map.json", files);
    folder.take("added_tokens.json", files);
  }
}

/// The setting holds one template, or a list of named ones. Returns whether it had any that is used.
bool take_listed_templates(const Json& settings, TokenizerFiles& files) {
  const std::size_t before = files.size();
  const Json templates = settings.value("chat_template", Json());
  for (const Json& entry : templates) {
    const std::string name = templates.is_array() ? entry.at("name").get<std::string>() : "default";
    const auto text = (templates.is_array() ? entry.at("template") : entry).get<std::string>();
    if (!text.empty() && (name == "default" || name == "tool_use"))
      files.emplace(name == "default" ? chat_template_file : tool_template_file, text);
  }
  return files.size() > before;
}

void take_templates(const Folder& folder, const Json& config, TokenizerFiles& files) {
  const bool has_tools = folder.take(tool_template_file, files);
  if (folder.take(chat_template_file, files) || has_tools || take_listed_templates(config, files)) return;
  const char* older = "chat_template.json";
  reading_json(older, [&] { take_listed_templates(folder.object(older), files); });
}

}  // namespace

TokenizerFiles read_tokenizer_files(const fs::path& checkpoint) {
  if (is_gguf(checkpoint)) return read_gguf_tokenizer(Gguf(checkpoint));
  const Folder folder(transformer_folder(checkpoint));
  TokenizerFiles files;
  const bool found =
      folder.take("tokenizer.json", files) ||
      (folder.has("vocab.json") && folder.take("merges.txt", files) && folder.take("vocab.json", files)) ||
      folder.take("vocab.txt", files);
  if (!found) {
    fail(ErrorKind::bad_input, checkpoint.string(),
         " has no tokenizer: it needs tokenizer.json, vocab.txt, or vocab.json with merges.txt. Save the "
         "model's tokenizer there with save_pretrained().");
  }
  const Json config = folder.object(tokenizer_config_file);
  reading_json(tokenizer_config_file, [&] {
    take_settings(folder, config, files);
    take_templates(folder, config, files);
  });
  return files;
}

}  // namespace tercet
