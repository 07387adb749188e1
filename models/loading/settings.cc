#include "models/loading/settings.h"

#include "models/checkpoint/checkpoint_files.h"

namespace tercet {

using nlohmann::json;

constexpr const char* kCure =
    "If the model is right without the setting, remove it from a copy of the folder.";

Settings Settings::if_present(const std::filesystem::path& path) {
  return has_file(path.parent_path(), path.filename()) ? Settings(path) : Settings(path, json::object());
}

bool Settings::has(const std::string& key) const {
  return root_.contains(json::json_pointer("/" + key)) && !at(key).is_null();
}

const json& Settings::at(const std::string& key) const {
  return root_.at(json::json_pointer("/" + key));
}

int Settings::size(const char* common, const char* own, int otherwise) const {
  return get<int>(has(common) ? common : own, otherwise);
}

Activation Settings::activation(const char* key, const char* otherwise) const {
  const auto name = get<std::string>(key, otherwise);
  if (name == "gelu" || name == "gelu_python") return Activation::gelu;
  if (name == "gelu_new" || name == "gelu_pytorch_tanh" || name == "gelu_fast") return Activation::gelu_tanh;
  if (name == "silu" || name == "swish") return Activation::silu;
  if (name == "relu") return Activation::relu;
  refuse("the activation \"", name, "\" is not supported (supported: gelu, gelu_new, relu, silu)");
}

void Settings::require(const std::string& key, const json& value) const {
  if (has(key) && at(key) != value)
    refuse(key, " must be ", value.dump(), ", as no other value is supported. ", kCure);
}

void Settings::refuse_any(std::initializer_list<const char*> keys) const {
  for (const char* key : keys) {
    if (has(key) && at(key) != false && !at(key).empty())
      refuse("the setting ", key, " is not supported. ", kCure);
  }
}

}  // namespace tercet
