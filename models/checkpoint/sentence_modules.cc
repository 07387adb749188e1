#include "models/checkpoint/sentence_modules.h"

#include "models/checked_json.h"
#include "models/checkpoint/checkpoint_files.h"

namespace tercet {

namespace fs = std::filesystem;

bool SentenceModule::is(const std::string& name) const {
  return type.starts_with("sentence_transformers.") && type.ends_with("." + name);
}

std::vector<SentenceModule> read_sentence_modules(const fs::path& folder) {
  const std::string place = folder / modules_file;
  if (!has_file(folder, modules_file)) return {};
  return reading_json(place, [&] {
    std::vector<SentenceModule> modules;
    for (const nlohmann::json& entry : read_checked_json(place)) {
      const std::string path = member_or(entry, "path", std::string());
      if (!path.empty() && !stays_inside_folder(path))
        fail(ErrorKind::bad_input, place, " names \"", path, "\", which is outside its folder.");
      modules.push_back({entry.at("type").get<std::string>(), path});
    }
    return modules;
  });
}

fs::path transformer_folder(const fs::path& folder) {
  const std::vector<SentenceModule> modules = read_sentence_modules(folder);
  return modules.empty() || modules.front().path.empty() ? folder : folder / modules.front().path;
}

}  // namespace tercet
