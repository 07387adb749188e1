#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/encode/shared_model.h"
#include "runtime/generate/sequence.h"

namespace tercet {

class Meter;
class SavedCache;

/// The tokens whose keys and values one page of the cache holds.
inline constexpr std::size_t kPageTokens = 16;

/// The device memory of one page, at each party.
std::size_t page_bytes(const ModelCard& card, Protocol protocol = Protocol::masked);

/// The pages that a sequence holds from when it joins until it leaves.
std::size_t pages_for(const SequenceShape& shape);

/// One party's shares of a sequence's cache, in host memory, from which a later request may go on.
struct KeptCache {
  std::shared_ptr<const SavedCache> saved;
  std::size_t slots = 0;

  /// For the previous party and the next. Nobody else can compute it, and no other cache has it.
  std::array<Digest, 2> tags{};
};

/// What a step gives one sequence's client.
struct StepResult {
  std::uint64_t sequence = 0;
  ResultShare share;  ///< Of one token or those of a drafted step, or under `score` of the logits of the next
                      ///< few slots, padding included.
  bool last = false;  ///< The sequence has no more to give, and should leave.
};

/// One party's side of a batch of sequences, which join and leave between steps and share every round. The
/// three parties must make the same calls in the same order, each from one thread. After a step has thrown,
/// the batch can only be destroyed.
class SharedDecoder {
 public:
  /// Agrees on fresh pair keys, as SharedModel::run() does. Pages are allocated on first use, up to `pages`,
  /// and recycled. With a `meter`, `peers` must be its own. `pace` is 1 for CPUs, and kFastestPace for GPUs.
  SharedDecoder(std::shared_ptr<const SharedModel> model, Peers& peers, std::string_view context,
                std::size_t pages, Meter* meter = nullptr, std::size_t pace = 1);
  ~SharedDecoder();

  [[nodiscard]] std::size_t free_pages() const;

  /// Takes the pages of a prompt that has passed SharedModel::confirm() at all three parties, and that must
  /// fit. Sends nothing. Under `aby3`, its first step confirms that all three gave it the same `request`,
  /// which must name its client and its session. Prefill is shared fairly among the names of `client`.
  ///
  /// A prompt that has past slots takes one round instead, in which the parties compare the caches that they
  /// have `kept` for it. Unless all have the same one, it does not join, and this returns false.
  bool join(std::uint64_t sequence, const PromptShare& prompt, std::string_view request = {},
            std::string_view client = {}, const KeptCache* kept = nullptr);

  /// Whether a sequence that drafts needs its client's words, from StepPads::hide(), before it can advance.
  [[nodiscard]] bool awaits_words(std::uint64_t sequence) const;
  void give_words(std::uint64_t sequence, std::vector<std::uint64_t> words);

  /// The memory that keep() would take, or 0 if the sequence is still in its prompt and cannot be kept.
  [[nodiscard]] std::size_t kept_bytes(std::uint64_t sequence) const;

  /// A copy of a sequence's cache. Sends nothing.
  KeptCache keep(std::uint64_t sequence);

  /// Frees a sequence's pages, finished or not. Sends nothing.
  void leave(std::uint64_t sequence);

  /// Advances `sequences`, none of which has finished. Each that is generating gains a token, unless their
  /// sampling is so costly that they must take turns. Those still in their prompts share a bounded cost (see
  /// Prefill), so not every sequence has a result.
  std::vector<StepResult> step(std::span<const std::uint64_t> sequences);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet
