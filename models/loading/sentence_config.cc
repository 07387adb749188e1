#include "models/loading/sentence_config.h"

#include <algorithm>
#include <set>

#include "models/checkpoint/checkpoint_files.h"
#include "models/checkpoint/sentence_modules.h"
#include "models/loading/settings.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

/// These override the other files' settings as a model is loaded. Returns any limit on tokens among them.
std::optional<int> read_overrides(const Settings& file) {
  const std::set<std::string> harmless = {"attn_implementation", "dtype", "torch_dtype", "trust_remote_code"};
  std::optional<int> limit;
  for (const std::string group :
       {"model_args", "model_kwargs", "config_args", "config_kwargs", "tokenizer_args", "processor_kwargs"}) {
    for (const auto& [key, value] : file.get<nlohmann::json::object_t>(group, nlohmann::json::object_t())) {
      if (key == "model_max_length" && (group == "tokenizer_args" || group == "processor_kwargs")) {
        limit = file.get<int>(concat(group, "/", key));
      } else if (!harmless.contains(key)) {
        file.refuse(key, " in ", group, " is not supported. Move it to the file that it overrides.");
      }
    }
  }
  return limit;
}

std::optional<int> read_transformer(const Settings& file) {
  file.refuse_any(
      {"processing_kwargs", "query_length", "document_length", "query_expansion", "tokenizer_name_or_path"});
  const auto task = file.get<std::string>("transformer_task", "feature-extraction");
  if (task != "feature-extraction" && task != "sequence-classification") {
    file.refuse("the transformer_task \"", task,
                "\" is not supported (supported: feature-extraction, sequence-classification)");
  }
  const bool scores = task == "sequence-classification";
  file.require(
      "modality_config",
      {{"text", {{"method", "forward"}, {"method_output_name", scores ? "logits" : "last_hidden_state"}}}});
  file.require("module_output_name", scores ? "scores" : "token_embeddings");
  if (file.get<bool>("do_lower_case", false) &&
      !Settings::if_present(file.path().parent_path() / "tokenizer_config.json")
           .get<bool>("do_lower_case", false)) {
    file.refuse("do_lower_case is not supported with a cased tokenizer. Clear it, and lower-case the texts.");
  }
  const std::optional<int> limit = read_overrides(file);
  return limit || !file.has("max_seq_length") ? limit : file.get<int>("max_seq_length");
}

void read_pooling(const Settings& file, ModelCard& card) {
  std::string modes;
  const auto add = [&](const std::string& mode) { modes += concat(modes.empty() ? "" : " and ", mode); };
  if (file.has("pooling_mode/0")) {
    for (const std::string& mode : file.get<std::vector<std::string>>("pooling_mode")) add(mode);
  } else if (file.has("pooling_mode")) {
    add(file.get<std::string>("pooling_mode"));
  } else {
    for (const auto& [key, value] : file.root().items()) {
      if (key.starts_with("pooling_mode_") && value == true) add(key.substr(13));
    }
  }
  if (modes == "cls" || modes == "cls_token") {
    card.config.pooling = Pooling::first;
  } else if (modes != "mean" && modes != "mean_tokens" && !modes.empty()) {
    file.refuse("pooling by ", modes, " is not supported (supported: the mean, or the first token)");
  }
  if (file.get<bool>("include_prompt", true) || card.prompts.texts.empty()) return;
  // Versions of sentence-transformers disagree on which token is then the first.
  if (card.config.pooling == Pooling::first)
    file.refuse("include_prompt must be true, unless it pools by the mean");
  card.prompts.pooled = false;
}

void read_normalize(const Settings& file, ModelCard& card) {
  for (const char* key : {"module_input_name", "module_output_name"}) file.require(key, "sentence_embedding");
  card.config.normalize = true;
}

Prompts read_prompts(const Settings& file) {
  Prompts prompts = {.usual = file.get<std::string>("default_prompt_name", "")};
  for (const auto& [name, text] : file.get<nlohmann::json::object_t>("prompts", nlohmann::json::object_t())) {
    if (!text.is_null() && !text.is_string()) file.refuse("its prompt \"", name, "\" is not a text");
    prompts.texts[name] = text.is_null() ? "" : text.get<std::string>();
  }
  // Every model has these two, if only empty.
  for (const char* name : {"query", "document"}) {
    if (!prompts.texts[name].empty()) continue;
    prompts.texts.erase(name);
    if (prompts.usual == name) prompts.usual.clear();
  }
  if (!prompts.usual.empty() && !prompts.texts.contains(prompts.usual))
    file.refuse("its default_prompt_name \"", prompts.usual, "\" is none of its prompts");
  return prompts;
}

/// Returns whether it is a cross-encoder's.
bool read_whole_model(const Settings& file, ModelCard& card) {
  const auto type = file.get<std::string>("model_type", "SentenceTransformer");
  card.prompts = read_prompts(file);
  if (type == "CrossEncoder") {
    read_rerank_scoring(file, "activation_fn", card);
    return true;
  }
  if (type != "SentenceTransformer")
    file.refuse("the model_type \"", type,
                "\" is not supported (supported: SentenceTransformer, CrossEncoder)");
  const int kept = file.get<int>("truncate_dim", card.config.width);
  if (kept == 0) file.refuse("its truncate_dim must be at least 1");
  if (kept < card.config.width) card.config.kept_width = kept;
  return false;
}

}  // namespace

void read_rerank_scoring(const Settings& file, const std::string& key, ModelCard& card) {
  const auto name = file.get<std::string>(key, "");
  // sentence-transformers passes over any class that is not PyTorch's.
  if (!name.starts_with("torch.")) return;
  if (card.labels.size() == 1 && !name.ends_with(".Identity") && !name.ends_with(".Sigmoid"))
    file.refuse("its ", key, " is ", name, ", which is not supported (supported: Sigmoid, Identity)");
  card.rerank_scoring = name.ends_with(".Identity") ? Scoring::identity : Scoring::sigmoid;
}

std::optional<int> read_sentence_config(const fs::path& folder, ModelCard& card) {
  const std::vector<SentenceModule> modules = read_sentence_modules(folder);
  if (modules.empty()) return std::nullopt;
  const bool is_cross_encoder = read_whole_model(Settings::if_present(folder / sentence_model_file), card);

  const std::array<std::string, 3> order = {"Transformer", "Pooling", "Normalize"};
  const std::size_t most = is_cross_encoder ? 1 : order.size();
  const auto refuse = [&](const std::string& what) {
    Settings(folder / modules_file)
        .refuse(
            what, " (supported: ",
            is_cross_encoder ? "a Transformer alone" : "Transformer, then Pooling, then perhaps Normalize",
            ")");
  };
  for (std::size_t place = 0; place < modules.size(); ++place) {
    if (place >= most || !modules[place].is(order.at(place)))
      refuse(concat("the module ", modules[place].type, " is not supported there"));
  }
  if (!is_cross_encoder && modules.size() < 2) refuse("it has no Pooling");
  if (modules.size() > 1) read_pooling(Settings(folder / modules[1].path / "config.json"), card);
  if (modules.size() > 2)
    read_normalize(Settings::if_present(folder / modules[2].path / "config.json"), card);

  for (const char* name : sentence_settings_files) {
    if (has_file(folder, modules[0].path / name))
      return read_transformer(Settings(folder / modules[0].path / name));
  }
  return std::nullopt;
}

}  // namespace tercet
