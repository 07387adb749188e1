#pragma once

// Which of a model's files Tercet reads.

#include <filesystem>
#include <functional>
#include <optional>
#include <string>

namespace tercet {

/// What it means to go without a file that the hub has.
enum class Need {
  settings,     ///< Results could be wrong, with nothing to show it.
  rare,         ///< The same, but few models have it, and other tools do not note that it is absent.
  alternative,  ///< Another file serves in its place, or else the model is refused.
};

/// Makes a file of the model available in its snapshot. False if it cannot.
using FetchFile = std::function<bool(const std::string& file, Need need)>;

/// These fetch the configuration and the tokenizer, and after them the weights. They return what is required
/// but missing, if anything.
std::optional<std::string> gather_settings(const std::filesystem::path& snapshot, const FetchFile& fetch);
std::optional<std::string> gather_weights(const std::filesystem::path& snapshot, const FetchFile& fetch);

}  // namespace tercet
