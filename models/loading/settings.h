#pragma once

#include <filesystem>
#include <optional>

#include "models/card.h"
#include "models/checked_json.h"

namespace tercet {

/// A JSON file whose errors name it. A null counts as absent.
class Settings {
 public:
  explicit Settings(std::filesystem::path path) : path_(std::move(path)), root_(read_checked_json(path_)) {}

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const nlohmann::json& root() const { return root_; }

  /// A key may lead into lists and objects: "architectures/0".
  [[nodiscard]] bool has(const std::string& key) const {
    const nlohmann::json::json_pointer pointer("/" + key);
    return root_.contains(pointer) && !root_.at(pointer).is_null();
  }

  template <class T>
  [[nodiscard]] T get(const std::string& key, std::optional<T> otherwise = std::nullopt) const {
    if (!has(key)) {
      if (!otherwise) refuse("it has no \"", key, "\"");
      return *otherwise;
    }
    const nlohmann::json& value = root_.at(nlohmann::json::json_pointer("/" + key));
    if (std::is_same_v<T, int> && (!value.is_number_integer() || value < 0 || value > 1 << 30)) {
      refuse("its \"", key, "\" is not a whole number of a usable size");
    }
    try {
      return value.get<T>();
    } catch (const nlohmann::json::exception&) {
      refuse("its \"", key, "\" has the wrong type");
    }
  }

  [[nodiscard]] Activation activation(const char* key, const char* otherwise) const {
    const auto name = get<std::string>(key, otherwise);
    if (name == "gelu" || name == "gelu_python") return Activation::gelu;
    if (name == "gelu_new" || name == "gelu_pytorch_tanh" || name == "gelu_fast")
      return Activation::gelu_tanh;
    if (name == "silu" || name == "swish") return Activation::silu;
    if (name == "relu") return Activation::relu;
    refuse("the activation \"", name, "\" is not supported (supported: gelu, gelu_new, relu, silu)");
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(ErrorKind::bad_input, "cannot use ", path_.string(), ": ", parts...);
  }

 private:
  std::filesystem::path path_;
  nlohmann::json root_;
};

}  // namespace tercet
