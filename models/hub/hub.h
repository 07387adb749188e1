#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

namespace tercet {

struct HubOptions {
  bool weights = true;  ///< False fetches the tokenizer and configuration alone.
  std::function<void(const std::string& file, std::uint64_t done, std::uint64_t total)> progress;
  std::function<void(const std::string&)> notice;
  /// Sees the model's folder before any weights are downloaded into it, and may throw.
  std::function<void(const std::filesystem::path&)> before_weights;
};

/// The path of `model`, which is a folder, a GGUF file or a Hugging Face id. An id's files are downloaded
/// into a folder of the standard cache, unless they are there. Throws bad_input.
std::filesystem::path resolve_model(const std::string& model, const HubOptions& options = {});

}  // namespace tercet
