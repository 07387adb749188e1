#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "models/blocks/folding.h"

namespace tercet {

class Gguf;

/// The tensors of a checkpoint of either format, as sources that keep its files open.
class StoredTensors {
 public:
  /// Names that begin with `prefix` lose it.
  StoredTensors(const std::filesystem::path& folder, const std::string& prefix);
  explicit StoredTensors(const std::shared_ptr<const Gguf>& file);

  [[nodiscard]] bool is_gguf() const { return is_gguf_; }
  [[nodiscard]] bool contains(const std::string& name) const { return stored_names_.contains(name); }

  /// Throws bad_input unless the tensor is there with `shape`, which has one or two sizes.
  WeightSource find(const std::string& name, const std::vector<std::size_t>& shape);

  Affine linear(const std::string& name, std::size_t outputs, std::size_t inputs, bool bias = true);
  Affine norm(const std::string& name, std::size_t width, bool bias = true);

  /// Throws bad_input for a tensor that was never asked for, since the model would then do more than Tercet
  /// knows.
  void refuse_unused() const;

 private:
  struct Reader;

  bool is_gguf_;
  std::shared_ptr<Reader> reader_;
  std::map<std::string, std::string> stored_names_;
  std::set<std::string> used_;
};

}  // namespace tercet
