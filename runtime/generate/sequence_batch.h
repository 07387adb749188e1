#pragma once

#include "protocols/backend.h"
#include "runtime/generate/step_planner.h"

namespace tercet {

KvShape kv_shape(const ModelCard& card);

/// What a SharedDecoder does once it has a run. Its calls are described there.
class SequenceBatch {
 public:
  SequenceBatch(BackendRun& run, const ModelCard& card, std::size_t pages, Meter* meter = nullptr);

  [[nodiscard]] std::size_t free_pages() const { return free_pages_; }
  void set_pace(std::size_t pace) { planner_.set_pace(pace); }
  void join(std::uint64_t id, const PromptShare& prompt, std::string_view request = {},
            std::string_view client = {});
  void leave(std::uint64_t id);
  std::vector<StepResult> step(std::span<const std::uint64_t> ids);

 private:
  struct Sequence {
    PromptShare prompt;
    std::string request;
    std::unique_ptr<SequenceCache> cache;
    SharedWords words;   ///< The client's.
    SharedWords length;  ///< Of the prompt, once it has been made valid.
    SharedWords newest;  ///< The token generated last.
  };

  [[nodiscard]] std::string story_of(const Step& step) const;
  void begin(const Step& step);
  std::optional<Value> run_model(const Step& step);
  std::vector<StepResult> answer(Step& step, const Value& logits);
  SharedWords choose_tokens(const Step& step, const std::vector<std::size_t>& group, const Value& logits);

  BackendRun& run_;
  const ModelCard& card_;
  const KvShape shape_;
  Meter* meter_;
  StepPlanner planner_;
  std::size_t free_pages_;
  std::map<std::uint64_t, Sequence> sequences_;
};

}  // namespace tercet
