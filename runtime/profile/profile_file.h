#pragma once

// The file that `tercet privacy profile` writes. docs/formats.md has its format.

#include <filesystem>
#include <optional>
#include <string>

#include "models/card.h"
#include "privacy/profile/profile.h"

namespace tercet {

struct Profile {
  std::string model;        ///< As it was named to the command. Only for people to read.
  std::string shape;        ///< describe_shape() of its card.
  std::size_t records = 0;  ///< Of public text.
  double quantile = 0;      ///< Of every clip.
  std::optional<privacy::VectorProfile> logits;
  std::optional<privacy::VectorProfile> embedding;

  /// The logits for `classify`, or the embedding for `embed`. Throws bad_input, with the cure, if the profile
  /// was made for another model or lacks that part.
  [[nodiscard]] const privacy::VectorProfile& of(const ModelCard& card, Task task) const;

  bool operator==(const Profile&) const = default;
};

/// What a checkpoint's card and a cluster's card for the same model have in common. It is stored, so it never
/// changes. It cannot tell two fine-tunings with the same labels apart.
std::string describe_shape(const ModelCard& card);

std::string profile_to_json(const Profile& profile);

/// These check every field, and ignore unknown ones. They throw bad_input, naming the place.
Profile profile_from_json(std::string_view text, const std::string& place);
Profile read_profile(const std::filesystem::path& file);

}  // namespace tercet
