#pragma once

// Whether an upload is the model that the parties already hold. docs/security.md has the argument.

#include "party/serve/joint_call.h"
#include "party/store/share_file.h"

namespace tercet {

/// Whether the first card's tasks need a tensor that the second's do not.
bool has_more_tensors(const ModelCard& card, const ModelCard& other);

/// Whether they differ at most in their tasks. Unless it `may_grow`, those of `fresh` must need no more
/// tensors.
bool is_same_card(ModelCard old, const ModelCard& fresh, bool may_grow);

/// The same test for any secrets, each of which is this party's minuend less the next party's subtrahend.
bool are_all_zero(JointCall& joint, std::span<const std::uint64_t> minuends,
                  std::span<const std::uint64_t> subtrahends);

/// Throws bad_input unless all the schemes in the three parties' files have the same weights.
void check_schemes(JointCall& joint, const ShareFile& fresh);

struct ComparisonOptions {
  bool may_grow = false;
  bool is_trial = false;  ///< One operator runs all three parties.
};

struct Comparison {
  std::optional<v1::ModelHeader> same{};  ///< The old model's, if all their common tensors are equal.
  bool is_held = false;                   ///< Whether two parties or more have an old model whole.
  bool needs_recovery = false;            ///< It was not compared, since that takes all three.
};

/// `old` is null at a party that cannot open it. The parties learn the result, and nothing else of either set
/// of weights. Throws `cheating` if they come to different results.
Comparison compare_models(JointCall& joint, const ShareFile* old, const ShareFile& fresh,
                          const ComparisonOptions& options);

}  // namespace tercet
