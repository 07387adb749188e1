#include "models/hub/needed_files.h"

#include "models/checkpoint/checkpoint_files.h"
#include "models/checkpoint/sentence_modules.h"
#include "models/loading/family.h"
#include "models/loading/settings.h"
#include "models/tokenizer/description.h"

namespace tercet {
namespace {

namespace fs = std::filesystem;

/// Fetches from the folder that has the model's own files.
struct Own {
  const fs::path& snapshot;
  const FetchFile& fetch;
  fs::path folder = transformer_folder(snapshot);

  [[nodiscard]] std::string name(const std::string& file) const {
    return (folder / file).lexically_relative(snapshot);
  }
  bool operator()(const std::string& file, Need need = Need::settings) const {
    return fetch(name(file), need);
  }
};

bool is_decoder(const fs::path& folder) {
  const ModelFamily* family =
      find_family(Settings::if_present(folder / "config.json").get<std::string>("model_type", ""));
  return family != nullptr && family->decodes;
}

std::optional<std::string> gather_sentence_model(const Own& own) {
  own.fetch(sentence_model_file, Need::settings);
  for (const SentenceModule& module : read_sentence_modules(own.snapshot)) {
    std::string file = (module.path / "config.json").lexically_normal();
    if (module.is("Pooling") && !own.fetch(file, Need::settings)) return file;
    // It has had settings only since it left that package.
    if (module.is("Normalize") && !module.type.starts_with("sentence_transformers.models."))
      own.fetch(file, Need::settings);
  }
  for (const char* file : sentence_settings_files) {
    if (own(file, file == sentence_settings_files.front() ? Need::settings : Need::rare)) break;
  }
  return std::nullopt;
}

std::optional<std::string> gather_tokenizer(const Own& own) {
  if (!own("tokenizer.json") &&
      !(own("vocab.json", Need::alternative) && own("merges.txt", Need::alternative)) &&
      !own("vocab.txt", Need::alternative)) {
    return "tokenizer (tokenizer.json, vocab.txt, or vocab.json with merges.txt)";
  }
  own("tokenizer_config.json");
  const Settings config = Settings::if_present(own.folder / "tokenizer_config.json");
  if (!config.has("added_tokens_decoder")) {
    own("special_tokens_map.json");
    own("added_tokens.json");
  }
  if (is_decoder(own.folder)) {
    if (!own(chat_template_file) && !config.has("chat_template")) own("chat_template.json", Need::rare);
    own(tool_template_file, Need::rare);
  }
  return std::nullopt;
}

}  // namespace

std::optional<std::string> gather_settings(const fs::path& snapshot, const FetchFile& fetch) {
  // Nothing that a decoder does depends on sentence-transformers' files.
  const bool decodes = fetch("config.json", Need::alternative) && is_decoder(snapshot);
  const bool has_modules = !decodes && fetch(modules_file, Need::settings);
  const Own own = {snapshot, fetch};
  own(adapter_file, Need::rare);
  if (!own("config.json")) return own.name("config.json");
  if (decodes) own("generation_config.json");
  if (auto missing = has_modules ? gather_sentence_model(own) : std::nullopt) return missing;
  return gather_tokenizer(own);
}

std::optional<std::string> gather_weights(const fs::path& snapshot, const FetchFile& fetch) {
  const Own own = {snapshot, fetch};
  if (own(weights_file, Need::alternative)) return std::nullopt;
  if (!own(weights_index_file, Need::alternative)) return own.name(weights_file);
  for (const auto& [tensor, shard] : read_weights_index(own.folder)) {
    if (!own(shard)) return own.name(shard);
  }
  return std::nullopt;
}

}  // namespace tercet
