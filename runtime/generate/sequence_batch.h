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
            std::string_view client = {}, const SavedCache* saved = nullptr);
  [[nodiscard]] bool awaits_words(std::uint64_t id) const;
  void give_words(std::uint64_t id, std::vector<Word> words);
  void leave(std::uint64_t id);
  std::vector<StepResult> step(std::span<const std::uint64_t> ids);

  /// 0 while the sequence is in its prompt, where some slots that count have not been filled.
  [[nodiscard]] std::size_t slots_to_save(std::uint64_t id) const;
  std::unique_ptr<SavedCache> save(std::uint64_t id);

  /// The number of the last step in which it took part.
  [[nodiscard]] std::uint64_t last_step(std::uint64_t id) const { return sequences_.at(id).last_step; }

 private:
  struct Sequence {
    PromptShare prompt;
    std::string request;
    std::unique_ptr<SequenceCache> cache;
    SharedWords words;          ///< The client's.
    SharedWords newest;         ///< The token generated last.
    std::vector<Word> hidden;   ///< The client's words for a drafted step that is yet to run,
    SharedWords drafted;        ///< and shares of what they hide.
    std::size_t extended = 0;   ///< The slot after its last extension,
    SharedWords next_position;  ///< and that slot's position, unless its tokens are rotated by slot.
    std::size_t filled = 0;
    std::uint64_t last_step = 0;
  };

  [[nodiscard]] std::string story_of(const Step& step) const;
  void extend(const Step& step);
  void extend(Sequence& sequence, const StepPart& part);
  [[nodiscard]] SharedWords ids_of(const StepPart& part) const;
  [[nodiscard]] SharedWords positions_of(const Step& step) const;
  std::optional<Value> run_model(const Step& step);
  std::vector<StepResult> answer(Step& step, const Value& logits);
  SharedWords choose_tokens(const Step& step, const std::vector<std::size_t>& group, const Value& logits);

  BackendRun& run_;
  const ModelCard& card_;
  const KvShape shape_;
  Meter* meter_;
  StepPlanner planner_;
  std::size_t free_pages_;
  std::uint64_t steps_ = 0;
  std::map<std::uint64_t, Sequence> sequences_;
};

}  // namespace tercet
