#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <vector>

#include "core/device.h"
#include "models/card.h"
#include "models/sequence.h"
#include "protocols/protocol.h"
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
/// billion weights. Everything but the `float` engine needs it.
void prove_plan(Model& model);

/// Random weights that are proven to fit the plan that `card` already has. A decoder's are deferred.
Model draw_model(const ModelCard& card, std::uint64_t seed);

/// Throws bad_input unless the model offers `task` on a batch of this shape.
void check_request(const ModelCard& card, Task task, int records, int tokens, int pooled_from = 0);

/// check_request(), and that the batch is well formed and its ids are in the model's tables.
void check_batch(const ModelCard& card, Task task, const TokenBatch& batch);

/// Throws bad_input, naming the tensor, if the plan is too wide for the protocol.
void check_protocol_fits(const ModelCard& card, Protocol protocol);

/// The most tokens in one request, padding included.
inline constexpr int kMaxBatchTokens = 8192;

enum class ClearEngine { floating, fixed, exact };

/// Runs a model with no privacy. `fixed` throws `internal`, naming the tensor, if a value leaves its range.
/// `exact` gives the bits of the exact secure engines, for a prompt that is padded as theirs is.
/// It keeps each weight from its first use on: 4 bytes a value for `floating`, and up to 8 for the others.
class ClearModel {
 public:
  /// Only `floating` runs on a GPU. FloatModel says how `device` is chosen.
  ClearModel(std::shared_ptr<const Model> model, ClearEngine engine, DeviceChoice device = DeviceChoice::cpu);
  ~ClearModel();

  /// As FloatModel's.
  [[nodiscard]] std::string device() const;
  [[nodiscard]] std::string notice() const;

  /// outputs_per_record() numbers for each record: an embedding, logits, or [tokens, labels] logits with
  /// zeros for the padding.
  [[nodiscard]] std::vector<float> run(Task task, const TokenBatch& batch) const;

  /// A decoder's tasks. The logits are those of the prompt's own tokens, with no padding. A reply also ends
  /// once the context is full.
  void generate(const Prompt& prompt, const TokenSink& sink) const;
  void score(const Prompt& prompt, const LogitSink& sink) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet
