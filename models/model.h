#pragma once

#include <cstdint>
#include <filesystem>

#include "models/card.h"
#include "protocols/weights.h"

namespace tercet {

/// A model in cleartext, as its owner has it.
struct Model {
  ModelCard card;
  Weights weights;
};

// A checkpoint is a Hugging Face folder or a GGUF file.

/// Throws bad_input for an architecture or a setting that Tercet does not implement. A folder need not have
/// its weights yet.
void check_supported(const std::filesystem::path& checkpoint);

/// A checkpoint's card, with an empty plan. Reads no weights, so it is quick, but their headers must show
/// that each is there with the right shape. Throws bad_input for an unknown architecture or a damaged file.
ModelCard read_card(const std::filesystem::path& checkpoint);

/// A checkpoint, with an empty plan. A decoder's weights are deferred, and its files stay open.
Model load_model(const std::filesystem::path& checkpoint);

/// Fills in the card's plan, proving every width from the weights. Takes seconds, or minutes for a
/// billion weights. Everything but the `float` engine needs it. Weights that are to be published are first
/// rounded to 16 bits, and the plan gets their digests.
void prove_plan(Model& model, WeightKind kind = WeightKind::secret);

/// Random weights that are proven to fit the plan that `card` already has. A decoder's are deferred.
Model draw_model(const ModelCard& card, std::uint64_t seed, WeightKind kind = WeightKind::secret);

/// Throws bad_input unless the model offers `task` on a batch of this shape.
void check_request(const ModelCard& card, Task task, int records, int tokens, int pooled_from = 0);

/// check_request(), and that the batch is well formed and its ids are in the model's tables.
void check_batch(const ModelCard& card, Task task, const TokenBatch& batch);

/// The most tokens in one request, padding included.
inline constexpr int kMaxBatchTokens = 8192;

}  // namespace tercet
