#pragma once

// What the names of GGUF files say: which are the parts of one model, and how each model is quantised.

#include <optional>
#include <set>
#include <string>
#include <vector>

namespace tercet::gguf {

/// The names of all the parts, if `file` ends as in -00002-of-00003.gguf. Otherwise `file` alone.
std::vector<std::string> part_names(const std::string& file);

/// Each model among `files`, by the name of its first part. Projectors and importance matrices are no models.
std::set<std::string> models_among(const std::set<std::string>& files);

/// The one of `models` that `tag` names: a quantisation in either case, or a file. An empty tag asks for the
/// usual quantisation, or else the only model. Empty if none fits, or several do.
std::optional<std::string> choose_model(const std::set<std::string>& models, const std::string& tag);

/// A tag for each of `models`, with commas between them.
std::string list_tags(const std::set<std::string>& models);

}  // namespace tercet::gguf
