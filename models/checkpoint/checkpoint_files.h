#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <string_view>

namespace tercet {

inline constexpr const char* weights_file = "model.safetensors";
inline constexpr const char* weights_index_file = "model.safetensors.index.json";
inline constexpr const char* adapter_file = "adapter_config.json";

bool has_file(const std::filesystem::path& folder, const std::filesystem::path& name);

/// Whether `name`, which some other file gave, stays inside the folder that it is joined to.
bool stays_inside_folder(std::string_view name);

/// Tensor name to shard name, from a folder's index of shards. Throws bad_input.
std::map<std::string, std::string> read_weights_index(const std::filesystem::path& folder);

/// Throws bad_input if `content`, the start of `file`, is the pointer that Git leaves when LFS is off.
void refuse_lfs_pointer(const std::filesystem::path& file, std::string_view content);

/// Throws bad_input that says how to turn the pickled weights of `model`, a folder or id, into safetensors.
[[noreturn]] void refuse_pickled_weights(const std::string& model);

/// Throws bad_input that says how to merge the adapter of `model`, a folder or id, into its base model.
[[noreturn]] void refuse_adapter(const std::string& model);

}  // namespace tercet
