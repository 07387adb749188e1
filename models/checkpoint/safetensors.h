#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace tercet {

/// The tensors of a Hugging Face folder: `model.safetensors`, or the shards that its index names.
class Safetensors {
 public:
  /// Reads and checks the headers alone. Throws bad_input for a missing, cut-off or malformed file.
  explicit Safetensors(const std::filesystem::path& folder);
  ~Safetensors();

  [[nodiscard]] std::vector<std::string> names() const;
  [[nodiscard]] std::vector<std::size_t> shape(const std::string& name) const;

  /// The values of an F32, F16, BF16 or F64 tensor. Throws bad_input for another type, NaN or infinity.
  [[nodiscard]] std::vector<float> read(const std::string& name) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet
