#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

namespace tercet {

/// A GGUF file, or the parts of a split one: its settings, and its tensors one at a time.
class Gguf {
 public:
  /// Integers of every width are widened, and so are floats.
  using Setting = std::variant<bool, std::int64_t, double, std::string, std::vector<std::int64_t>,
                               std::vector<double>, std::vector<std::string>>;

  /// Reads and checks the headers alone. Any part stands for all. Throws bad_input for a missing, cut-off or
  /// inconsistent file, and for a tensor of a type that Tercet cannot decode.
  explicit Gguf(const std::filesystem::path& file);
  ~Gguf();

  /// The settings, without tensors, of a file that is arriving at `start`, and will have `name` and `size`.
  /// Null until its header is there. It makes the same checks of that one file.
  static std::unique_ptr<const Gguf> peek(const std::filesystem::path& start, const std::string& name,
                                          std::uint64_t size);

  /// The first part, and the part with a tensor.
  [[nodiscard]] const std::filesystem::path& path() const;
  [[nodiscard]] const std::filesystem::path& path_of(const std::string& name) const;

  [[nodiscard]] const std::map<std::string, Setting>& settings() const;

  /// Null where the file lacks `key`. Throws bad_input if it has another type.
  template <class Type>
  [[nodiscard]] const Type* find(const std::string& key) const {
    const auto found = settings().find(key);
    if (found == settings().end()) return nullptr;
    if (!std::holds_alternative<Type>(found->second)) refuse_type(key);
    return &std::get<Type>(found->second);
  }

  [[nodiscard]] std::vector<std::string> names() const;

  /// In PyTorch's order, which is the reverse of the file's.
  [[nodiscard]] std::vector<std::size_t> shape(const std::string& name) const;

  /// The dequantised values. Throws bad_input for NaN or infinity. Safe to call from several threads.
  [[nodiscard]] std::vector<float> read(const std::string& name) const;

 private:
  struct State;

  explicit Gguf(std::unique_ptr<State> state);
  [[noreturn]] void refuse_type(const std::string& key) const;

  std::unique_ptr<State> state_;
};

/// Whether a checkpoint's path is a GGUF file rather than a Hugging Face folder.
bool is_gguf(const std::filesystem::path& checkpoint);

}  // namespace tercet
