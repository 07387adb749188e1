#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "models/card.h"
#include "models/sequence.h"
#include "protocols/weights.h"

namespace tercet {

/// A model in cleartext, as its owner has it.
struct Model {
  ModelCard card;
  Weights weights;
};

/// The card of the checkpoint in a Hugging Face folder, with an empty plan. Reads no weights, so it is
/// quick. Throws bad_input for an unknown architecture or a damaged file.
ModelCard read_card(const std::filesystem::path& folder);

/// The checkpoint in a Hugging Face folder, with an empty plan.
Model load_model(const std::filesystem::path& folder);

/// Fills in the card's plan, proving every width from the weights. Takes a few seconds. Everything but
/// the `float` engine needs it.
void prove_plan(Model& model);

/// Random weights that are proven to fit the plan that `card` already has.
Model draw_model(const ModelCard& card, std::uint64_t seed);

/// Throws bad_input unless the model offers `task` on a batch of this shape.
void check_request(const ModelCard& card, Task task, int records, int tokens);

/// check_request(), and that the batch is well formed and its ids are in the model's tables.
void check_batch(const ModelCard& card, Task task, const TokenBatch& batch);

/// The most tokens in one request, padding included.
inline constexpr int kMaxBatchTokens = 8192;

enum class ClearEngine { floating, fixed };

/// Runs a model with no privacy. `fixed` throws `internal`, naming the tensor, if a value leaves its range.
class ClearModel {
 public:
  ClearModel(std::shared_ptr<const Model> model, ClearEngine engine);
  ~ClearModel();

  /// outputs_per_record() numbers for each record: an embedding, logits, or [tokens, labels] logits with
  /// zeros for the padding.
  [[nodiscard]] std::vector<float> run(Task task, const TokenBatch& batch) const;

  /// A decoder's tasks. The logits are those of the prompt's own tokens, with no padding.
  void generate(const Prompt& prompt, const TokenSink& sink) const;
  void score(const Prompt& prompt, const LogitSink& sink) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet
