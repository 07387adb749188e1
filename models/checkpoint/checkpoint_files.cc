#include "models/checkpoint/checkpoint_files.h"

#include <algorithm>

#include "core/error.h"
#include "models/checked_json.h"

namespace tercet {

namespace fs = std::filesystem;

bool has_file(const fs::path& folder, const fs::path& name) {
  // A link to nothing counts, so that reading it says what is wrong.
  std::error_code ignored;
  return fs::exists(fs::symlink_status(folder / name, ignored));
}

bool stays_inside_folder(std::string_view name) {
  const fs::path path(name);
  return !name.empty() && name.find('\0') == std::string_view::npos && path.is_relative() &&
         std::none_of(path.begin(), path.end(), [](const fs::path& part) { return part == ".."; });
}

std::map<std::string, std::string> read_weights_index(const fs::path& folder) {
  const std::string place = folder / weights_index_file;
  const nlohmann::json index = read_checked_json(place);
  auto shards =
      reading_json(place, [&] { return index.at("weight_map").get<std::map<std::string, std::string>>(); });
  if (shards.empty()) fail(ErrorKind::bad_input, place, " names no tensors. Save the model again.");
  for (const auto& [tensor, shard] : shards) {
    if (!stays_inside_folder(shard)) {
      fail(ErrorKind::bad_input, place, " names the shard \"", shard, "\", which is outside its folder.");
    }
  }
  return shards;
}

void refuse_lfs_pointer(const fs::path& file, std::string_view content) {
  if (content.starts_with("version https://git-lfs")) {
    fail(ErrorKind::bad_input, file.string(),
         " is a Git LFS pointer, not the file itself. Run `git lfs pull` in its folder.");
  }
}

void refuse_pickled_weights(const std::string& model) {
  fail(
      ErrorKind::bad_input, model,
      " has its weights only as pytorch_model.bin, a pickle, which can run code when it is read. If you "
      "trust it, convert it to safetensors and give the new folder as the model:\n"
      "  python -c \"import sys, transformers as t; m, out = sys.argv[1:]; "
      "getattr(t, (t.AutoConfig.from_pretrained(m).architectures or ['AutoModel'])[0])"
      ".from_pretrained(m).save_pretrained(out); t.AutoTokenizer.from_pretrained(m).save_pretrained(out)\" '",
      model, "' converted");
}

void refuse_adapter(const std::string& model) {
  fail(ErrorKind::bad_input, model, " has an adapter (", adapter_file,
       "), which is not supported, and without it the results would be the base model's. Merge it with "
       "PEFT's merge_and_unload(), and save the model and its tokenizer to a new folder.");
}

}  // namespace tercet
