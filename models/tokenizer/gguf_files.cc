// Copies a tokenizer out of a GGUF file, into files that can travel in a model card.

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_set>

#include "models/checked_json.h"
#include "models/gguf/gguf.h"
#include "models/tokenizer/description.h"
#include "models/tokenizer/gguf_roles.h"
#include "models/tokenizer/gguf_tokenizer.h"
#include "models/tokenizer/unicode.h"

namespace tercet {
namespace {

using Json = nlohmann::json;
using Texts = std::vector<std::string>;

template <class Type>
const Type* setting(const Gguf& file, const std::string& name) {
  return file.find<Type>("tokenizer.ggml." + name);
}

template <class Type>
Type setting_or(const Gguf& file, const std::string& name, const Type& fallback) {
  const Type* value = setting<Type>(file, name);
  return value == nullptr ? fallback : *value;
}

template <class... Parts>
[[noreturn]] void inconsistent(const Gguf& file, const Parts&... parts) {
  fail(ErrorKind::bad_input, file.path().string(), " has an inconsistent tokenizer: ", parts...,
       ". Download or convert it again.");
}

template <class Type>
std::vector<Type> for_each_token(const Gguf& file, const char* name, std::size_t tokens, Type fallback) {
  std::vector<Type> values = setting_or(file, name, std::vector<Type>(tokens, fallback));
  if (values.size() != tokens)
    inconsistent(file, name, " has ", values.size(), " entries for ", tokens, " tokens");
  return values;
}

/// Early files name no pre-tokenizer. These architectures have only ever had one.
std::string pre_tokenizer(const Gguf& file) {
  if (const auto* name = setting<std::string>(file, "pre")) return *name;
  const auto* architecture = file.find<std::string>("general.architecture");
  if (architecture != nullptr && *architecture == "gpt2") return "gpt-2";
  if (architecture != nullptr && (*architecture == "qwen2" || *architecture == "qwen3")) return "qwen2";
  fail(ErrorKind::bad_input, file.path().string(),
       " does not say how its tokenizer splits text: it lacks tokenizer.ggml.pre. Convert the model again "
       "with "
       "a recent converter.");
}

/// The ids of the start, end and unknown tokens, where the file has them.
void copy_ids(const Gguf& file, const std::string& model, std::int64_t tokens, Json& copy) {
  const auto id = [&](const char* role, std::initializer_list<const char*> keys, std::int64_t fallback) {
    for (const char* key : keys) {
      const std::int64_t value = setting_or<std::int64_t>(file, concat(key, "_token_id"), -1);
      if (value == -1 || value == 0xffffffff) continue;
      if (value < 0 || value >= tokens)
        inconsistent(file, key, "_token_id is ", value, " among ", tokens, " tokens");
      copy[role] = value;
      return;
    }
    if (fallback >= 0 && fallback < tokens) copy[role] = fallback;
  };
  if (model == "bert") {
    id("bos", {"bos", "cls"}, 101);
    id("eos", {"seperator", "separator", "eos"}, 102);
    id("unknown", {"unknown"}, 100);
  } else {
    id("bos", {"bos"}, model == "llama" ? 1 : -1);
    id("eos", {"eos"}, model == "llama" ? 2 : -1);
    id("unknown", {"unknown"}, model == "llama" ? 0 : -1);
  }
}

std::vector<GgufTokenType> token_types(const Gguf& file, const Texts& tokens, const GgufRoles& roles,
                                       const Json& copy) {
  using Type = GgufTokenType;
  std::vector<Type> types;
  for (const std::int64_t type : for_each_token<std::int64_t>(file, "token_type", tokens.size(), 1)) {
    if (type < static_cast<int>(Type::normal) || type > static_cast<int>(Type::byte))
      inconsistent(file, "token_type has the unknown type ", type);
    types.push_back(static_cast<Type>(type));
  }
  // A chat template writes these as text, so a marker must be parsed even where the file calls it normal.
  for (const char* role : {"bos", "eos", "unknown"}) {
    if (!copy.contains(role)) continue;
    const auto id = copy[role].get<std::size_t>();
    if (tokens[id].size() > 2 && (tokens[id].starts_with('<') || tokens[id].starts_with('[')))
      types[id] = Type::control;
  }
  for (const std::int32_t id : roles.control) types[id] = Type::control;
  for (const std::int32_t id : roles.shown) types[id] = Type::user_defined;
  return types;
}

std::vector<double> read_scores(const Gguf& file, std::size_t tokens) {
  const auto stored = file.settings().find("tokenizer.ggml.scores");
  if (stored != file.settings().end() && std::holds_alternative<std::vector<std::int64_t>>(stored->second)) {
    const auto whole = for_each_token<std::int64_t>(file, "scores", tokens, 0);
    return {whole.begin(), whole.end()};
  }
  std::vector<double> scores = for_each_token(file, "scores", tokens, 0.0);
  if (!std::ranges::all_of(scores, [](double score) { return std::isfinite(score); }))
    inconsistent(file, "a score is NaN or infinity");
  return scores;
}

/// A merge that is listed twice has its first rank.
Json distinct_merges(const Texts& merges) {
  Json distinct = Json::array();
  std::unordered_set<std::string_view> seen;
  for (const std::string& merge : merges) {
    if (seen.insert(merge).second) distinct.push_back(merge);
  }
  return distinct;
}

/// A file that was converted from tokenizer.json has one score for all, and only its merges give the order.
void copy_order_of_pieces(const Gguf& file, const std::vector<GgufTokenType>& types, Json& copy) {
  const std::vector<double> scores = read_scores(file, types.size());
  std::set<double> distinct;
  for (std::size_t id = 0; id < types.size() && distinct.size() < 2; ++id) {
    if (types[id] == GgufTokenType::normal) distinct.insert(scores[id]);
  }
  const auto* merges = distinct.size() < 2 ? setting<Texts>(file, "merges") : nullptr;
  if (merges != nullptr && !merges->empty()) {
    copy["options"]["merges"] = distinct_merges(*merges);
  } else {
    copy["scores"] = scores;
  }
}

void copy_options(const Gguf& file, const GgufRoles& roles, Json& copy) {
  for (const char* name : {"add_bos_token", "add_eos_token", "add_space_prefix"}) {
    if (const bool* value = setting<bool>(file, name)) copy[name] = *value;
  }
  for (const char* name : {"lowercase", "strip_accents"}) {
    if (const bool* value = setting<bool>(file, concat("normalizer.", name))) copy["options"][name] = *value;
  }
  if (const auto* scheme = setting<std::string>(file, "metaspace.prepend_scheme"))
    copy["options"]["prepend_scheme"] = *scheme;
  if (!roles.strip_left.empty()) copy["options"]["strip_left"] = roles.strip_left;
  if (roles.strip_right) copy["options"]["strip_right_except"] = roles.keep_right;
}

}  // namespace

TokenizerFiles read_gguf_tokenizer(const Gguf& file) {
  const std::filesystem::path& path = file.path();
  const auto* model = setting<std::string>(file, "model");
  const auto* tokens = setting<Texts>(file, "tokens");
  if (model == nullptr || tokens == nullptr) {
    fail(ErrorKind::bad_input, path.string(), " has no tokenizer: it lacks tokenizer.ggml.",
         model == nullptr ? "model" : "tokens", ". Convert the model again, with its tokenizer.");
  }
  Json copy = {{"model", *model}, {"tokens", Json::array()}};
  for (const std::string& token : *tokens) {
    copy["tokens"].push_back(is_utf8(token) ? Json(token)
                                            : Json(std::vector<std::uint8_t>(token.begin(), token.end())));
  }
  copy_ids(file, *model, std::ssize(*tokens), copy);
  const GgufRoles roles = read_gguf_roles(file);
  const std::vector<GgufTokenType> types = token_types(file, *tokens, roles, copy);
  copy["token_type"] = types;
  copy_options(file, roles, copy);
  if (*model == "llama") {
    copy_order_of_pieces(file, types, copy);
  } else if (*model == "gpt2") {
    const auto* merges = setting<Texts>(file, "merges");
    if (merges == nullptr) inconsistent(file, "it lacks tokenizer.ggml.merges");
    copy["merges"] = distinct_merges(*merges);
    copy["pre"] = pre_tokenizer(file);
  }
  copy["version"] = copy.contains("options") ? gguf_tokenizer_version : 1;

  Json config = Json::object();
  for (const std::string role : {"bos", "eos"}) {
    if (copy.contains(role)) config[role + "_token"] = (*tokens)[copy[role].get<std::size_t>()];
  }
  TokenizerFiles files = reading_json("the tokenizer of " + path.string(), [&] {
    return TokenizerFiles{{gguf_tokenizer_file, copy.dump()}, {"tokenizer_config.json", config.dump()}};
  });
  for (const auto& [key, name] :
       {std::pair{"tokenizer.chat_template", chat_template_file},
        {"tokenizer.chat_template.tool_use", "additional_chat_templates/tool_use.jinja"}}) {
    const auto* chat = file.find<std::string>(key);
    if (chat == nullptr) continue;
    if (!is_utf8(*chat)) inconsistent(file, key, " is not UTF-8");
    files[name] = *chat;
  }
  return files;
}

}  // namespace tercet
