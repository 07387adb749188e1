#pragma once

#include <map>
#include <optional>

#include "protocols/masked/masked_engine.h"
#include "runtime/generate/step_planner.h"

namespace tercet {

masked::CacheShape cache_shape(const ModelCard& card);

/// A decoder's batch under the masked engine.
class MaskedBatch final : public SequenceBatch {
 public:
  MaskedBatch(masked::Session& session, const ModelCard& card, const masked::SharedWeights& weights,
              std::size_t pages, Meter* meter = nullptr);

  [[nodiscard]] std::size_t free_pages() const override { return pool_.free_pages(); }
  StepPlanner& planner() override { return planner_; }
  void join(std::uint64_t id, const PromptShare& prompt) override;
  void leave(std::uint64_t id) override;
  std::vector<StepResult> step(std::span<const std::uint64_t> ids) override;

 private:
  struct Sequence {
    Sequence(masked::PagePool& pool, std::size_t slots) : cache(pool, slots) {}

    masked::PagedSequence cache;
    Buffer input;          ///< This party's terms of the client's words.
    masked::Terms length;  ///< Of the prompt, once it has been made valid.
    masked::Terms newest;  ///< The token generated last.

    [[nodiscard]] masked::Terms words(std::size_t first, std::size_t count) const;
  };

  void mask_padding(const StepPart& part);
  [[nodiscard]] masked::Terms positions(const StepPart& part) const;
  std::optional<Value> run_model(const Step& step);
  void choose_tokens(const Step& step, const Value& logits, std::vector<StepResult>& results);

  masked::Session& session_;
  const ModelCard& card_;
  Meter* meter_;
  masked::MaskedEngine engine_;
  masked::PagePool pool_;
  StepPlanner planner_;
  std::map<std::uint64_t, Sequence> sequences_;
};

}  // namespace tercet
