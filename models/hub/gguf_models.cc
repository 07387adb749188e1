#include "models/hub/gguf_models.h"

#include <algorithm>
#include <memory>

#include "core/error.h"
#include "models/checkpoint/checkpoint_files.h"
#include "models/checkpoint/sentence_modules.h"
#include "models/gguf/cursor.h"
#include "models/gguf/file_names.h"
#include "models/gguf/gguf.h"
#include "models/hub/download.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

using Names = std::set<std::string>;

/// Those in `folder`, and up to `depth` folders down.
Names files_in(const fs::path& folder, int depth) {
  Names files;
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied, error),
       end;
       !error && entry != end; entry.increment(error)) {
    if (entry.depth() >= depth) entry.disable_recursion_pending();
    if (std::error_code ignored; !entry->is_directory(ignored))
      files.insert(entry->path().lexically_relative(folder));
  }
  return files;
}

/// `source` is a folder or an id.
[[noreturn]] void refuse_choice(const std::string& source, const Names& models, const std::string& tag) {
  if (models.empty()) {
    fail(ErrorKind::bad_input, source, " has no GGUF model, so \":", tag,
         "\" names nothing. Leave that out, or choose a model that has GGUF files.");
  }
  fail(ErrorKind::bad_input, source,
       tag.empty() ? " has several GGUF models"
                   : concat(" has no GGUF model, or more than one, for \"", tag, "\""),
       ". Write ", source, ":CHOICE with one of these: ", gguf::list_tags(models), ".");
}

/// The model that `tag` names among `files`, if the snapshot has all of it.
std::optional<fs::path> find_cached(const HubCache& cache, const std::string& commit, const Names& files,
                                    const std::string& tag) {
  const std::optional<std::string> model = gguf::choose_model(gguf::models_among(files), tag);
  if (!model || !std::ranges::all_of(gguf::part_names(*model),
                                     [&](const std::string& part) { return cache.holds(commit, part); }))
    return std::nullopt;
  return cache.snapshot(commit) / *model;
}

/// A commit of the hub, and the model in it that a tag names.
struct RemoteModel {
  RemoteModel(const HubSettings& settings, const std::string& id, const std::string& revision,
              const std::string& tag, const HubOptions& options)
      : hub(settings, id, revision, options) {
    const Names& files = hub.list(concat("cannot find the GGUF files of ", id, ":"));
    const Names models = gguf::models_among(files);
    const std::optional<std::string> model = gguf::choose_model(models, tag);
    if (!model) refuse_choice(id, models, tag);
    parts = gguf::part_names(*model);
    for (const std::string& part : parts) {
      if (!files.contains(part)) {
        fail(ErrorKind::bad_input, id, " lacks ", gguf::printable(part), ", which is one of the ",
             parts.size(), " parts of that model. Choose another of these: ", gguf::list_tags(models), ".");
      }
    }
    if (tag.empty() && models.size() > 1 && options.notice)
      options.notice(concat("using ", gguf::printable(*model), ". To choose, write ", id,
                            ":CHOICE with one of these: ", gguf::list_tags(models)));
  }

  HubDownloader hub;
  std::vector<std::string> parts;
};

/// The cached commit comes first, so that another quantisation does not move the models that are in use.
std::unique_ptr<RemoteModel> find_remote(const HubSettings& settings, const std::string& id,
                                         const std::optional<std::string>& commit, const std::string& tag,
                                         const HubOptions& options) {
  try {
    if (commit) return std::make_unique<RemoteModel>(settings, id, *commit, tag, options);
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the commit may be gone, or older than the file.
  }
  return std::make_unique<RemoteModel>(settings, id, "main", tag, options);
}

void fetch_parts(RemoteModel& remote, const std::string& id, const HubOptions& options) {
  for (const std::string& part : remote.parts) {
    const std::string name = concat(gguf::printable(part), " of ", id);
    const auto check_header = [&](const fs::path& start, std::uint64_t size) {
      const std::unique_ptr<const Gguf> header = Gguf::peek(start, name, size);
      if (header && part == remote.parts.front() && options.before_tensors) options.before_tensors(*header);
      return header != nullptr;
    };
    if (!remote.hub.fetch(part, check_header))
      fail(ErrorKind::bad_input, "the hub lists ", name,
           ", but does not have it. Check HF_ENDPOINT and any proxy.");
  }
}

}  // namespace

bool has_only_gguf(const Names& files) {
  return !gguf::models_among(files).empty() && std::ranges::none_of(files, [](const fs::path& file) {
    return file.extension() == ".safetensors" || file.filename().string().starts_with("pytorch_model");
  });
}

fs::path resolve_in_folder(const fs::path& folder, const std::string& tag, bool weights) {
  const Names files = files_in(folder, tag.empty() ? 0 : 1);
  if (tag.empty()) {
    const bool has_tokenizer =
        files.contains("tokenizer.json") || files.contains("vocab.json") || files.contains("vocab.txt");
    if (!has_only_gguf(files) || files.contains(modules_file) || files.contains(weights_index_file) ||
        (has_tokenizer && !weights))
      return folder;
  }
  const Names models = gguf::models_among(files);
  // Unlike a repository's, a folder's models need not be of one kind, so none is the usual one.
  const auto model = tag.empty() && models.size() > 1 ? std::nullopt : gguf::choose_model(models, tag);
  if (!model) refuse_choice(folder, models, tag);
  // Gguf takes any part, and names those that are missing.
  const std::vector<std::string> parts = gguf::part_names(*model);
  const auto present = std::ranges::find_first_of(parts, files);
  return folder / (present != parts.end() ? *present : *model);
}

fs::path resolve_gguf_id(const HubSettings& settings, const std::string& id, const std::string& tag,
                         const HubOptions& options) {
  const HubCache cache(settings.cache, id);
  const std::optional<std::string> commit = cache.main_commit();
  const std::optional<Names> listed = commit ? cache.listed(*commit) : std::nullopt;
  // Another tool may have left files and no list.
  const Names held = commit ? files_in(cache.snapshot(*commit), 2) : Names();
  if (commit && (listed || !tag.empty())) {
    if (auto path = find_cached(cache, *commit, listed.value_or(held), tag)) return *path;
  }
  if (settings.offline) {
    const Names models = gguf::models_among(held);
    fail(ErrorKind::bad_input, "the cache ", settings.cache.string(), " does not have all of ", id,
         tag.empty() ? "" : ":", tag,
         models.empty() ? "" : concat(" (it has files of ", gguf::list_tags(models), ")"),
         ". Unset HF_HUB_OFFLINE to download it.");
  }
  const std::unique_ptr<RemoteModel> remote = find_remote(settings, id, commit, tag, options);
  fetch_parts(*remote, id, options);
  cache.set_main_commit(remote->hub.commit());
  return cache.snapshot(remote->hub.commit()) / remote->parts.front();
}

}  // namespace tercet
