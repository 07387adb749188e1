#pragma once

#include <optional>

#include "runtime/encode/exact_model.h"
#include "runtime/generate/step_planner.h"

namespace tercet {

/// A decoder's batch under the exact engines. A sequence's cache is one block a layer, and counts as the
/// pages that it would fill.
class ExactBatch final : public SequenceBatch {
 public:
  ExactBatch(exact::Scheme& scheme, const ExactModel& model, std::size_t pages, Meter* meter = nullptr);

  [[nodiscard]] std::size_t free_pages() const override { return free_pages_; }
  StepPlanner& planner() override { return planner_; }
  void join(std::uint64_t id, const PromptShare& prompt) override;
  void name(std::uint64_t id, std::string_view request) override { sequences_.at(id).request = request; }
  void leave(std::uint64_t id) override;
  std::vector<StepResult> step(std::span<const std::uint64_t> ids) override;

 private:
  /// Its numbers are those of the scheme's ring.
  struct Sequence {
    PromptShare prompt;
    exact::CachedSequence cache;
    std::string request;
    exact::Number words;   ///< The client's.
    exact::Number length;  ///< Of the prompt, once it has been made valid.
    exact::Number newest;  ///< The token generated last.
  };

  [[nodiscard]] std::string story_of(const Step& step) const;
  void begin(Sequence& sequence);
  std::optional<Value> run_model(const Step& step);
  void choose_tokens(const Step& step, const std::vector<std::size_t>& group, const Value& logits);

  exact::Scheme& scheme_;
  const ModelCard& card_;
  Meter* meter_;
  exact::ExactEngine engine_;
  StepPlanner planner_;
  std::size_t free_pages_;
  std::map<std::uint64_t, Sequence> sequences_;
};

}  // namespace tercet
