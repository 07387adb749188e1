#pragma once

#include <algorithm>

#include "core/error.h"
#include "models/gguf/gguf.h"

namespace tercet {

/// The settings whose keys begin with the architecture's name.
class GgufHeader {
 public:
  explicit GgufHeader(const Gguf& file) : file_(file), tensors_(file.names()) {
    const auto* architecture = file.find<std::string>("general.architecture");
    if (architecture == nullptr) refuse("it has no \"general.architecture\"");
    architecture_ = *architecture;
  }

  [[nodiscard]] const Gguf& file() const { return file_; }
  [[nodiscard]] const std::string& architecture() const { return architecture_; }

  [[nodiscard]] bool has_tensor(const std::string& name) const {
    return std::find(tensors_.begin(), tensors_.end(), name) != tensors_.end();
  }

  template <class Type>
  [[nodiscard]] Type get(const char* key, std::optional<Type> otherwise = std::nullopt) const {
    if (const Type* value = file_.find<Type>(concat(architecture_, ".", key))) return *value;
    if (!otherwise) refuse("it has no \"", architecture_, ".", key, "\"");
    return *otherwise;
  }

  [[nodiscard]] int size(const char* key, std::optional<std::int64_t> otherwise = std::nullopt) const {
    return usable(key, get<std::int64_t>(key, otherwise));
  }

  /// A size that may also be a list, with an entry for each layer.
  [[nodiscard]] int layer_size(const char* key, std::optional<std::int64_t> otherwise = std::nullopt) const {
    const auto found = file_.settings().find(concat(architecture_, ".", key));
    const auto* list =
        found == file_.settings().end() ? nullptr : std::get_if<std::vector<std::int64_t>>(&found->second);
    if (list == nullptr) return size(key, otherwise);
    if (list->empty() || std::ssize(*list) != size("block_count") ||
        std::ranges::count(*list, list->front()) != std::ssize(*list))
      refuse("layers of different sizes (", key, ") are not supported");
    return usable(key, list->front());
  }

  void refuse_tensor(const std::string& name, const char* but_for) const {
    if (has_tensor(name)) refuse("the tensor ", name, " is supported only for ", but_for);
  }

  template <class... Parts>
  [[noreturn]] void refuse(const Parts&... parts) const {
    fail(ErrorKind::bad_input, "cannot use ", file_.path().string(), ": ", parts...);
  }

 private:
  [[nodiscard]] int usable(const char* key, std::int64_t value) const {
    if (value < 0 || value > 1 << 30) refuse("its \"", architecture_, ".", key, "\" is not a usable size");
    return static_cast<int>(value);
  }

  const Gguf& file_;
  std::vector<std::string> tensors_;
  std::string architecture_;
};

}  // namespace tercet
