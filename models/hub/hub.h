#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>

namespace tercet {

class Gguf;

struct HubOptions {
  bool weights = true;  ///< False fetches the tokenizer and configuration alone.
  std::function<void(const std::string& file, std::uint64_t done, std::uint64_t total)> progress;
  std::function<void(const std::string&)> notice;
  /// Sees the model's folder before any weights are downloaded into it, and may throw.
  std::function<void(const std::filesystem::path&)> before_weights;
  /// Sees the settings of a GGUF file as soon as they have arrived, and may throw.
  std::function<void(const Gguf&)> before_tensors;
};

/// The path of `model`, which is a folder, a GGUF file or a Hugging Face id. A folder or an id may be
/// followed by a colon and the tag of a GGUF file in it. An id's files are downloaded into a folder of the
/// standard cache, unless they are there. Throws bad_input.
std::filesystem::path resolve_model(const std::string& model, const HubOptions& options = {});

}  // namespace tercet
