#pragma once

// What the parties compute while one of them cheats.

#include "runtime/encode/share_weights.h"
#include "runtime/encode/shared_model.h"
#include "tests/cheating/stage.h"

namespace tercet::test::cheating {

// In these, every bit of every term reaches the result.
void multiply_elements(Seat& seat);
void multiply_by_weights(Seat& seat);
void multiply_two_rows(Seat& seat);  ///< So few that a proof takes them singly, in a batch.
void and_then_compose(Seat& seat);

/// One level of gates, which is checked and gives no result.
void and_bits(Seat& seat);

void shake_hands_and_multiply(Seat& seat);
void look_up_embeddings(Seat& seat);
void truncate(Seat& seat);
void attend(Seat& seat);
void sample_token(Seat& seat);

/// A noised histogram of the labels of stored records.
void release_labels(Seat& seat);

/// Models with every operation, a few numbers wide.
const Model& smallest_encoder();
const Model& smallest_decoder();

/// A model on a stage's devices, under aby3 and replicated.
class StagedModel {
 public:
  using Tensors = std::array<std::vector<TensorShare>, kParties>;

  StagedModel(const Stage& stage, const Model& model) : StagedModel(stage, model.card, whole_shares(model)) {}
  StagedModel(const Stage& stage, const ModelCard& card, const Tensors& tensors);

  [[nodiscard]] Play classify() const;

  /// Releases what a collection would store.
  [[nodiscard]] Play contribute() const;

  /// Two tokens.
  [[nodiscard]] Play generate() const;

  /// Two prompts of one shape take a step together. Each party then advances the one that it is told.
  [[nodiscard]] Play follow_schedule(std::array<std::uint64_t, kParties> told) const;

  /// Each party is told which of two requests to run as the first of a batch. They have the very same shares.
  [[nodiscard]] Play pair_requests(std::array<std::uint64_t, kParties> told) const;

 private:
  [[nodiscard]] const std::shared_ptr<const SharedModel>& of(const Seat& seat) const {
    return models_.at({seat.protocol, seat.peers.self()});
  }

  std::map<std::pair<Protocol, int>, std::shared_ptr<const SharedModel>> models_;
};

}  // namespace tercet::test::cheating
