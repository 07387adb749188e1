#include "models/hub.h"

#include <algorithm>
#include <cctype>
#include <optional>

#include "models/checked_json.h"
#include "models/checkpoint_files.h"
#include "models/gguf.h"
#include "models/hub/download.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

/// Makes a file of the model available in its snapshot. False if it cannot.
using Fetch = std::function<bool(const std::string& file)>;

/// NAME or OWNER/NAME, by the hub's rules. Anything else was meant as a path, and is not sent anywhere.
bool is_hub_id(const std::string& model) {
  const auto is_name = [](std::string_view name) {
    const auto is_word = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
    return !name.empty() && name.size() <= 96 && is_word(name.front()) && is_word(name.back()) &&
           std::ranges::all_of(name, [&](char c) { return is_word(c) || c == '-' || c == '.'; });
  };
  const std::size_t slash = model.find('/');
  return is_name(model.substr(0, slash)) &&
         (slash == std::string::npos || is_name(model.substr(slash + 1))) &&
         model.find("--") == std::string::npos && model.find("..") == std::string::npos;
}

/// The settings files of a sentence model's modules. Normalize has none.
std::vector<std::string> module_files(const fs::path& snapshot) {
  const std::string place = snapshot / "modules.json";
  return reading_json(place, [&] {
    std::vector<std::string> files;
    for (const nlohmann::json& entry : read_checked_json(place)) {
      const std::string path = member_or(entry, "path", std::string());
      if (path.empty() || member_or(entry, "type", std::string()).ends_with("Normalize")) continue;
      if (!stays_inside_folder(path)) {
        fail(ErrorKind::bad_input, place, " names \"", path, "\", which is outside its folder.");
      }
      files.push_back((fs::path(path) / "config.json").lexically_normal());
    }
    return files;
  });
}

/// An encoder is not asked for a decoder's files, so that a snapshot without them counts as complete.
bool is_encoder(const fs::path& snapshot) {
  const std::string place = snapshot / "config.json";
  const std::string type =
      reading_json(place, [&] { return member_or(read_checked_json(place), "model_type", std::string()); });
  return type.ends_with("bert") || type.ends_with("berta");
}

/// Fetches the files that Tercet reads, and no others. Returns what is needed but missing, if anything.
std::optional<std::string> gather(const fs::path& snapshot, bool weights, const Fetch& fetch) {
  if (!fetch("config.json")) return "config.json";
  for (const char* file : {"tokenizer_config.json", "special_tokens_map.json", "added_tokens.json",
                           "sentence_bert_config.json", "config_sentence_transformers.json"}) {
    fetch(file);
  }
  if (!is_encoder(snapshot)) {
    for (const char* file : {"generation_config.json", "chat_template.jinja", "chat_template.json"})
      fetch(file);
  }
  if (fetch("modules.json")) {
    for (const std::string& file : module_files(snapshot)) {
      if (!fetch(file)) return file;
    }
  }
  if (!fetch("tokenizer.json") && !(fetch("vocab.json") && fetch("merges.txt")) && !fetch("vocab.txt")) {
    return "tokenizer (tokenizer.json, vocab.txt, or vocab.json with merges.txt)";
  }
  if (!weights || fetch(weights_file)) return std::nullopt;
  if (!fetch(weights_index_file)) return weights_file;
  for (const auto& [tensor, shard] : read_weights_index(snapshot)) {
    if (!fetch(shard)) return shard;
  }
  return std::nullopt;
}

struct CachedModel {
  fs::path snapshot;
  bool usable = false;   ///< It has every required file, and lacks none that is known to exist.
  bool certain = false;  ///< Every file that it lacks is known not to exist.
};

CachedModel look_in_cache(const HubCache& cache, bool weights) {
  const std::optional<std::string> commit = cache.main_commit();
  if (!commit) return {};
  CachedModel model{.snapshot = cache.snapshot(*commit), .usable = true, .certain = true};
  const auto missing = gather(model.snapshot, weights, [&](const std::string& file) {
    if (cache.holds(*commit, file)) return true;
    const std::optional<bool> published = cache.published(*commit, file);
    if (!published) model.certain = false;
    if (published == true) model.usable = false;
    return false;
  });
  if (missing) model.usable = false;
  return model;
}

fs::path resolve_id(const std::string& id, const HubOptions& options) {
  const HubSettings settings = HubSettings::from_environment();
  const HubCache cache(settings.cache, id);
  const CachedModel cached = look_in_cache(cache, options.weights);
  // Another tool may have left out a file that changes the results, such as modules.json. So a
  // snapshot in doubt is used only where the hub cannot be asked.
  if (cached.usable && (cached.certain || settings.offline || !cache.writable())) return cached.snapshot;
  if (settings.offline) {
    fail(ErrorKind::bad_input, id, " is not a folder, and the cache ", settings.cache.string(),
         cached.snapshot.empty() ? " does not have it" : " has only part of it",
         ". Unset HF_HUB_OFFLINE to download it.");
  }
  std::optional<HubDownloader> hub;
  try {
    hub.emplace(settings, id, options);
  } catch (const Error&) {
    if (cached.usable) return cached.snapshot;
    throw;
  }

  fs::path snapshot = cache.snapshot(hub->commit());
  const auto missing =
      gather(snapshot, options.weights, [&](const std::string& file) { return hub->fetch(file); });
  if (missing == weights_file &&
      (hub->published("pytorch_model.bin") || hub->published("pytorch_model.bin.index.json"))) {
    refuse_pickled_weights(id);
  }
  if (missing) fail(ErrorKind::bad_input, id, " has no ", *missing, ". Choose a model that has.");
  cache.set_main_commit(hub->commit());
  return snapshot;
}

/// A folder may hold several quantisations of a model, so the choice is left to the user.
void refuse_folder_of_gguf(const fs::path& folder) {
  std::error_code ignored;
  for (const char* file : {"config.json", "tokenizer.json", "vocab.json", "vocab.txt"}) {
    if (fs::exists(folder / file, ignored)) return;
  }
  for (const fs::directory_entry& entry : fs::directory_iterator(folder, ignored)) {
    if (entry.path().extension() == ".gguf") {
      fail(ErrorKind::bad_input, folder.string(),
           " has no config.json. For GGUF, give the file itself, as in ", entry.path().string(), ".");
    }
  }
}

}  // namespace

fs::path resolve_model(const std::string& model, const HubOptions& options) {
  std::error_code error;
  const fs::file_status status = fs::status(model, error);
  if (fs::is_directory(status)) {
    refuse_folder_of_gguf(model);
    return model;
  }
  if (model.empty())
    fail(ErrorKind::bad_input,
         "the model's name is empty. Give a folder, a .gguf file or a Hugging Face id.");
  if (fs::exists(status)) {
    if (is_gguf(model)) return model;
    fail(ErrorKind::bad_input, model,
         " is a file, but not GGUF. Give the model's folder, the one with config.json, or a .gguf file.");
  }
  if (model.find("://") != std::string::npos) {
    fail(ErrorKind::bad_input, model, " is a URL. Give only the model's id, as in OWNER/NAME.");
  }
  if (is_gguf(model)) {
    fail(ErrorKind::bad_input, "cannot open ", model, ": ", error.message(),
         ". Give the path of a GGUF file on this machine.");
  }
  if (!is_hub_id(model)) {
    fail(ErrorKind::bad_input, "cannot open the model folder ", model, ": ", error.message(),
         ". Give a folder, or a Hugging Face id as OWNER/NAME.");
  }
  try {
    return resolve_id(model, options);
  } catch (const fs::filesystem_error& failure) {
    fail(ErrorKind::bad_input, "cannot write ", failure.path1().string(), ": ", failure.code().message(),
         ". Set HF_HOME to a folder that can hold the model.");
  }
}

}  // namespace tercet
