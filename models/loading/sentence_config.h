#pragma once

#include <filesystem>
#include <optional>

#include "models/card.h"

namespace tercet {

/// Applies the files that sentence-transformers adds to an encoder's folder, and refuses by name what it
/// cannot apply. Returns the longest input, if they set one.
std::optional<int> read_sentence_config(const std::filesystem::path& folder, ModelCard& card);

/// A cross-encoder's scoring, from the name of a PyTorch class at `key`, if there is one.
class Settings;
void read_rerank_scoring(const Settings& file, const std::string& key, ModelCard& card);

}  // namespace tercet
