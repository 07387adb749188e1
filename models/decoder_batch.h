#pragma once

#include <map>
#include <optional>

#include "models/shared_decoder.h"
#include "protocols/masked/masked_engine.h"

namespace tercet {

masked::CacheShape cache_shape(const ModelCard& card);

/// What a SharedDecoder does once it has its keys. Its calls are described there.
class DecoderBatch {
 public:
  DecoderBatch(masked::Session& session, const ModelCard& card, const masked::SharedWeights& weights,
               std::size_t pages, Meter* meter = nullptr);

  [[nodiscard]] std::size_t free_pages() const { return pool_.free_pages(); }
  void join(std::uint64_t id, const PromptShare& prompt);
  void leave(std::uint64_t id);
  std::vector<StepResult> step(std::span<const std::uint64_t> ids);

 private:
  struct Sequence {
    Sequence(masked::PagePool& pool, const SequenceShape& shape) : shape(shape), cache(pool, shape.slots()) {}

    SequenceShape shape;
    masked::PagedSequence cache;
    Buffer input;            ///< This party's terms of the client's words.
    masked::Terms length;    ///< Of the prompt, once it has been made valid.
    masked::Terms newest;    ///< The token generated last.
    std::size_t filled = 0;  ///< The slots that have passed through the model.
    int passed_over = 0;     ///< The steps for which it has waited to sample.

    [[nodiscard]] std::size_t prompt_slots() const { return shape.prompt_tokens; }
    [[nodiscard]] masked::Terms words(std::size_t first, std::size_t count) const;
  };

  /// A sequence's part in a step.
  struct Turn {
    std::uint64_t id = 0;
    Sequence* sequence = nullptr;
    std::size_t count = 0;
    std::vector<std::size_t> logits;  ///< Its rows among the step's logits.
  };

  [[nodiscard]] std::vector<Turn> within_sampling_budget(std::span<const std::uint64_t> ids);
  [[nodiscard]] std::vector<Turn> plan_turns(std::span<const std::uint64_t> ids);
  void mask_padding(Sequence& sequence);
  [[nodiscard]] masked::Terms positions(const Turn& turn) const;
  std::optional<Value> run_model(std::vector<Turn>& turns);
  void choose_tokens(const std::vector<Turn>& turns, const Value& logits, std::vector<StepResult>& results);

  masked::Session& session_;
  const ModelCard& card_;
  Meter* meter_;
  masked::MaskedEngine engine_;
  masked::PagePool pool_;
  std::map<std::uint64_t, Sequence> sequences_;
};

}  // namespace tercet
