#include "models/hub/hub.h"

#include <algorithm>
#include <cctype>
#include <optional>

#include "core/error.h"
#include "models/checkpoint/checkpoint_files.h"
#include "models/gguf/gguf.h"
#include "models/hub/download.h"
#include "models/hub/gguf_models.h"
#include "models/hub/needed_files.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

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

struct CachedModel {
  std::string commit;
  bool usable = false;  ///< It has every required file, and lacks none that is known to exist.
  /// The first file that it lacks, that the hub may have, and that could change a result unnoticed.
  std::string doubt;
  bool certain = false;  ///< Every file that it lacks is known not to exist.
};

CachedModel look_in_cache(const HubCache& cache, bool weights) {
  const std::optional<std::string> commit = cache.main_commit();
  if (!commit) return {};
  CachedModel model{.commit = *commit, .usable = true, .certain = true};
  const FetchFile look = [&](const std::string& file, Need need) {
    if (cache.holds(*commit, file)) return true;
    const std::optional<bool> published = cache.published(*commit, file);
    if (published == true) model.usable = false;
    if (!published && need != Need::alternative) model.certain = false;
    if (!published && need == Need::settings && model.doubt.empty()) model.doubt = file;
    return false;
  };
  const fs::path snapshot = cache.snapshot(*commit);
  try {
    if (gather_settings(snapshot, look) || (weights && gather_weights(snapshot, look))) model.usable = false;
  } catch (const Error&) {
    model.usable = false;  // Such as for a link whose blob is gone. A download mends that, or says more.
  }
  return model;
}

bool lists_only_gguf(HubDownloader& hub) try { return has_only_gguf(hub.list("")); } catch (const Error&) {
  return false;  // What the model lacks says more than that a mirror has no lists.
}

fs::path download(const HubSettings& settings, const std::string& id, const std::string& revision,
                  const HubOptions& options) {
  const HubCache cache(settings.cache, id);
  HubDownloader hub(settings, id, revision, options);
  fs::path snapshot = cache.snapshot(hub.commit());
  const FetchFile fetch = [&](const std::string& file, Need) { return hub.fetch(file); };
  std::optional<std::string> missing = gather_settings(snapshot, fetch);
  if (options.weights && has_file(snapshot, adapter_file)) refuse_adapter(id);
  if (!missing && options.weights) {
    if (options.before_weights) options.before_weights(snapshot);
    missing = gather_weights(snapshot, fetch);
  }
  if (missing && fs::path(*missing).filename() == weights_file) {
    const fs::path pickle = fs::path(*missing).replace_filename("pytorch_model.bin");
    if (hub.published(pickle) || hub.published(pickle.string() + ".index.json")) refuse_pickled_weights(id);
  }
  if (missing && lists_only_gguf(hub)) return resolve_gguf_id(settings, id, "", options);
  if (missing == "config.json")
    fail(ErrorKind::bad_input, id,
         " has no config.json. Choose a model that transformers saved, or one with GGUF files.");
  if (missing) fail(ErrorKind::bad_input, id, " has no ", *missing, ". Choose a model that has.");
  if (hub.commit() != revision) cache.set_main_commit(hub.commit());
  return snapshot;
}

fs::path resolve_id(const HubSettings& settings, const std::string& id, const HubOptions& options) {
  const HubCache cache(settings.cache, id);
  const CachedModel cached = look_in_cache(cache, options.weights);
  if (!cached.usable) {
    if (const auto files = cached.commit.empty() ? std::nullopt : cache.listed(cached.commit);
        files && has_only_gguf(*files))
      return resolve_gguf_id(settings, id, "", options);
    if (!settings.offline) return download(settings, id, "main", options);
    fail(ErrorKind::bad_input, id, " is not a folder, and the cache ", settings.cache.string(),
         cached.commit.empty() ? " does not have it" : " has only part of it",
         ". Unset HF_HUB_OFFLINE to download it.");
  }
  fs::path snapshot = cache.snapshot(cached.commit);
  if (cached.certain) return snapshot;

  std::string obstacle = "HF_HUB_OFFLINE is set.";
  try {
    if (!settings.offline) return download(settings, id, cached.commit, options);
  } catch (const Error& error) {
    // The hub may have told of a file, and then failed to give it.
    if (!look_in_cache(cache, options.weights).usable) throw;
    obstacle = error.what();
  }
  const std::string doubt = look_in_cache(cache, options.weights).doubt;
  if (doubt.empty()) return snapshot;
  fail(ErrorKind::bad_input, "the cached copy of ", id, " lacks ", doubt,
       ", which would change its results, and the hub cannot say whether there is one: ", obstacle,
       " If you know that the copy is whole, give its folder as the model: ", snapshot.string());
}

/// A folder or an id, and what follows a colon after it, as llama.cpp and Ollama spell that.
struct TaggedName {
  explicit TaggedName(const std::string& model) : source(model) {
    if (const std::size_t colon = model.rfind(':'); colon != std::string::npos && colon + 1 < model.size()) {
      source.resize(colon);
      tag = model.substr(colon + 1);
    }
    if (tag == "latest") tag = "";
    for (const std::string_view host : {"hf.co/", "huggingface.co/"}) {
      if (std::error_code ignored; source.starts_with(host) && !fs::exists(source, ignored))
        source.erase(0, host.size());
    }
  }

  std::string source;
  std::optional<std::string> tag;
};

}  // namespace

fs::path resolve_model(const std::string& model, const HubOptions& options) {
  std::error_code error;
  const fs::file_status status = fs::status(model, error);
  if (fs::is_directory(status)) return resolve_in_folder(model, "", options.weights);
  if (model.empty())
    fail(ErrorKind::bad_input,
         "the model's name is empty. Give a folder, a .gguf file or a Hugging Face id.");
  if (fs::exists(status)) {
    if (is_gguf(model)) return model;
    fail(ErrorKind::bad_input, model,
         " is a file, but not GGUF. Give the model's folder, the one with config.json, or a .gguf file.");
  }
  if (model.find("://") != std::string::npos) {
    fail(ErrorKind::bad_input, model,
         " is a URL. Give only the model's id, as in OWNER/NAME or OWNER/NAME:FILE.gguf.");
  }
  const auto [id, tag] = TaggedName(model);
  std::error_code ignored;
  if (tag && fs::is_directory(id, ignored)) return resolve_in_folder(id, *tag, options.weights);
  if (!tag && is_gguf(model)) {
    fail(ErrorKind::bad_input, "cannot open ", model, ": ", error.message(),
         ". Give the path of a GGUF file on this machine, or for one on the Hugging Face hub, "
         "OWNER/NAME:FILE.gguf.");
  }
  if (!is_hub_id(id)) {
    fail(ErrorKind::bad_input, "cannot open the model folder ", model, ": ", error.message(),
         ". Give a folder, or a Hugging Face id as OWNER/NAME.");
  }
  const fs::path folder = fs::path(id).parent_path();
  if (model.starts_with(id) && fs::is_directory(folder, ignored)) {
    fail(ErrorKind::bad_input, "the folder ", folder.string(), " has no ", fs::path(id).filename().string(),
         ". If you mean the Hugging Face id ", model, ", run the command from another folder.");
  }
  if (tag && folder.empty()) {
    fail(ErrorKind::bad_input, model,
         " is no folder, and Ollama's own library is not read. Give a GGUF model on the Hugging Face hub, as "
         "in OWNER/NAME:Q4_K_M.");
  }
  try {
    const HubSettings settings = HubSettings::from_environment();
    return tag ? resolve_gguf_id(settings, id, *tag, options) : resolve_id(settings, id, options);
  } catch (const fs::filesystem_error& failure) {
    fail(ErrorKind::bad_input, "cannot write ", failure.path1().string(), ": ", failure.code().message(),
         ". Set HF_HOME to a folder that can hold the model.");
  }
}

}  // namespace tercet
