#pragma once

#include <filesystem>
#include <string>

#include "protocols/weights.h"

namespace tercet {

/// The name under which local parties keep a checkpoint: `place` followed by `content`.
struct LocalName {
  std::string place;    ///< From the resolved path. Names of older sharings of it start with this too.
  std::string content;  ///< From the files' sizes, inodes and times, and Tercet's version.

  [[nodiscard]] std::string full() const { return place + content; }
};

/// For a folder or a GGUF file. Reads no file's content. Each kind of weights has a place of its own.
LocalName local_name(const std::filesystem::path& checkpoint, WeightKind kind = WeightKind::secret);

/// The kind that a name was made for.
WeightKind kind_of_local_name(std::string_view name);

/// Of the content of the files that local_name() goes by, in hexadecimal.
std::string checkpoint_digest(const std::filesystem::path& checkpoint);

std::string short_digest(std::string_view text);

}  // namespace tercet
