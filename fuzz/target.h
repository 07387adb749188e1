#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tercet::fuzz {

/// A file, a message or a text, under a name that tells the target what to do with it.
struct Part {
  std::string name;
  std::string content;

  bool operator==(const Part&) const = default;
};

using Input = std::vector<Part>;

/// As the fuzzer keeps an input: each part follows a line "==> NAME". Any bytes can be split.
std::string join(const Input& input);
Input split(std::string_view bytes);

struct Target {
  /// May throw an Error that is not `internal`. Anything else that it throws is a finding.
  void (*run)(const Input& input);

  /// Inputs that `run` accepts.
  std::vector<Input> (*seeds)();
};

/// Returns whether the target accepts the input, and lets a finding through.
bool accepts(const Target& target, const Input& input);

extern const Target safetensors;
extern const Target gguf;
extern const Target tokenizer;
extern const Target chat;
extern const Target user_files;
extern const Target wire;
extern const Target share_file;
extern const Target recovery;
extern const Target graph;

}  // namespace tercet::fuzz
