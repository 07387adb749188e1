#pragma once

// Finds a GGUF model among the files of a folder, or of a repository on the hub. Every failure is bad_input.

#include <filesystem>
#include <optional>
#include <set>
#include <string>

#include "models/hub/hub.h"
#include "models/hub/settings.h"

namespace tercet {

/// Whether there is a GGUF model among `files`, and no weights in another form.
bool has_only_gguf(const std::set<std::string>& files);

/// The model that `tag` names in a folder. Without a tag, it is the folder's only model, or else the folder
/// itself if that has other weights or no GGUF file.
std::filesystem::path resolve_in_folder(const std::filesystem::path& folder, const std::string& tag,
                                        bool weights);

/// The first part of the model that `tag` names, with all its parts in the cache. An empty tag asks for the
/// usual quantisation.
std::filesystem::path resolve_gguf_id(const HubSettings& settings, const std::string& id,
                                      const std::string& tag, const HubOptions& options);

}  // namespace tercet
