#pragma once

#include <filesystem>
#include <optional>

#include "models/card.h"
#include "models/checked_json.h"

namespace tercet {

/// A JSON file whose errors name it. A null counts as absent.
class Settings {
 public:
  explicit Settings(const std::filesystem::path& path) : Settings(path, read_checked_json(path)) {}

  /// A file that is not there has no settings.
  static Settings if_present(const std::filesystem::path& path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] const nlohmann::json& root() const { return root_; }

  /// A key may lead into lists and objects: "architectures/0".
  [[nodiscard]] bool has(const std::string& key) const;

  template <class T>
  [[nodiscard]] T get(const std::string& key, std::optional<T> otherwise = std::nullopt) const {
    if (!has(key)) {
      if (!otherwise) refuse("it has no \"", key, "\"");
      return *otherwise;
    }
    const nlohmann::json& value = at(key);
    if (std::is_same_v<T, int> && (!value.is_number_integer() || value < 0 || value > 1 << 30)) {
      refuse("its \"", key, "\" is not a whole number of a usable size");
    }
    try {
      return value.get<T>();
    } catch (const nlohmann::json::exception&) {
      refuse("its \"", key, "\" has the wrong type");
    }
  }

  /// A size that an architecture has its own name for. As in transformers, the common name wins.
  [[nodiscard]] int size(const char* common, const char* own, int otherwise) const;

  [[nodiscard]] Activation activation(const char* key, const char* otherwise) const;

  /// Refuses a setting that is there with any other value.
  void require(const std::string& key, const nlohmann::json& value) const;

  /// Refuses each of these that is there, unless it is false, or an empty list or object.
  void refuse_any(std::initializer_list<const char*> keys) const;

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(ErrorKind::bad_input, "cannot use ", path_.string(), ": ", parts...);
  }

 private:
  Settings(std::filesystem::path path, nlohmann::json root)
      : path_(std::move(path)), root_(std::move(root)) {}

  [[nodiscard]] const nlohmann::json& at(const std::string& key) const;

  std::filesystem::path path_;
  nlohmann::json root_;
};

}  // namespace tercet
