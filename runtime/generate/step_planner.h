#pragma once

// The public side of a decoder's batch, which is the same under every engine.

#include <functional>
#include <map>
#include <utility>

#include "runtime/generate/prefill.h"
#include "runtime/generate/shared_decoder.h"

namespace tercet {

/// A sequence's part in a step.
struct StepPart {
  std::uint64_t id = 0;
  SequenceShape shape;
  std::size_t first = 0;  ///< Of the slots that it fills.
  std::size_t count = 0;
  std::vector<std::size_t> logits;  ///< Its rows among the step's logits.

  [[nodiscard]] bool begins() const { return std::cmp_equal(first, shape.past_slots); }
  [[nodiscard]] bool is_in_prompt() const { return std::cmp_less(first, shape.prompt_end()); }
  [[nodiscard]] bool is_drafted() const { return shape.draft > 0 && !is_in_prompt(); }

  /// How many results its reply has had.
  [[nodiscard]] std::size_t steps_before() const {
    return is_in_prompt() ? 0 : 1 + (first - shape.prompt_end()) / (shape.draft + 1);
  }
};

struct Step {
  std::vector<StepPart> parts;
  std::vector<std::size_t> wanted;  ///< The tokens whose logits are needed.

  /// Leaves only the turns that have logits, and gives an empty result for each.
  std::vector<StepResult> keep_answered();

  /// The turns that generate, by how they sample. Each group is one tensor.
  [[nodiscard]] std::vector<std::vector<std::size_t>> sampling_groups() const;
};

class StepPlanner {
 public:
  /// `sampling_bits` gives what choosing one token sends.
  StepPlanner(const ModelCard& card, std::function<std::size_t(const Sampling&)> sampling_bits)
      : card_(card), sampling_bits_(std::move(sampling_bits)), prefill_(card.config) {}

  void join(std::uint64_t id, const SequenceShape& shape, std::string_view client);
  void set_pace(std::size_t pace) { prefill_.set_pace(pace); }
  void leave(std::uint64_t id) { sequences_.erase(id); }

  /// Counts the step as taken.
  Step next(std::span<const std::uint64_t> ids);

 private:
  struct Progress {
    SequenceShape shape;
    std::size_t filled = 0;  ///< The slots that have passed through the model.
    int passed_over = 0;     ///< The steps for which it has waited to sample.
    std::string client;
  };

  std::vector<std::uint64_t> within_sampling_budget(std::span<const std::uint64_t> ids);

  const ModelCard& card_;
  std::function<std::size_t(const Sampling&)> sampling_bits_;
  Prefill prefill_;
  std::map<std::uint64_t, Progress> sequences_;
};

}  // namespace tercet
