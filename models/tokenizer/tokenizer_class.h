#pragma once

// transformers' tokenizer classes. A class can split text in ways that no file shows.

#include <nlohmann/json_fwd.hpp>
#include <string>

namespace tercet {

/// The class that `settings` name, without the "Fast" that transformers 4 appends. Empty if they name none.
std::string tokenizer_class(const nlohmann::json& settings);

/// Whether a class takes tokenizer.json as it stands.
bool is_generic(const std::string& name);

struct TokenizerClass {
  /// Which of the class's settings win over tokenizer.json, even where they are left at their defaults.
  enum class Family { other, bert, byte_level, llama };

  std::string name;
  Family family = Family::other;
  bool gives_type_ids = false;
};

/// The class that transformers would choose: from tokenizer_config.json, or else from config.json, or else by
/// the architecture. Its name is empty if they do not say. Throws bad_input for a class that Tercet does not
/// know.
TokenizerClass find_tokenizer_class(const nlohmann::json& tokenizer_config,
                                    const nlohmann::json& model_config);

}  // namespace tercet
