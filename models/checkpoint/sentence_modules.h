#pragma once

// How sentence-transformers lays out a folder.

#include <array>
#include <filesystem>
#include <string>
#include <vector>

namespace tercet {

inline constexpr const char* modules_file = "modules.json";
inline constexpr const char* sentence_model_file = "config_sentence_transformers.json";

/// The names that the settings of the first module have had. The first that is there counts.
inline constexpr std::array sentence_settings_files = {
    "sentence_bert_config.json",      "sentence_roberta_config.json", "sentence_distilbert_config.json",
    "sentence_camembert_config.json", "sentence_albert_config.json",  "sentence_xlm-roberta_config.json",
    "sentence_xlnet_config.json"};

struct SentenceModule {
  std::string type;            ///< Its Python class.
  std::filesystem::path path;  ///< Of its files, within the model's folder.

  /// Whether it is that class of sentence-transformers itself.
  [[nodiscard]] bool is(const std::string& name) const;
};

/// None if the folder has no modules.json. Throws bad_input.
std::vector<SentenceModule> read_sentence_modules(const std::filesystem::path& folder);

/// The folder with a model's config.json, weights and tokenizer. Usually that is `folder` itself.
std::filesystem::path transformer_folder(const std::filesystem::path& folder);

}  // namespace tercet
