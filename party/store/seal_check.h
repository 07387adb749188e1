#pragma once

#include "api/seal.h"
#include "api/wire.h"
#include "party/serve/joint_call.h"

namespace tercet {

/// Hashes an upload's two components as its parts arrive, so that checking its seal needs no second pass.
class SealCheck {
 public:
  /// Every part, in order. That they fit the card is for a TensorReader of the same parts to check.
  void add(const v1::ModelPart& part);

  /// Throws bad_input unless the three parties' uploads are one sharing, under a true seal.
  void finish(JointCall& joint, const std::string& model);

 private:
  std::array<ComponentDigest, 2> components_;
  std::array<std::uint64_t, 2> words_due_{};  ///< Of the current tensor.
  std::string bytes_;                         ///< A part may end within a word.
  std::optional<Seal> seal_;
};

}  // namespace tercet
