#pragma once

// A request to a decoder: what the client has, what the parties are told, and what each is sent.

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "models/card.h"
#include "protocols/batch_share.h"

namespace tercet {

inline constexpr int kMostDraft = 8;

/// Top-k costs with the square of k, and a step samples after each drafted token.
inline constexpr int kMostDraftedTopK = 128;

/// The public part.
struct SequenceShape {
  Task task = Task::generate;  ///< Or `score`.
  int prompt_tokens = 0;       ///< With padding.
  int new_tokens = 0;          ///< The most to generate, and so the most steps to take; 0 for `score`.
  Sampling sampling;
  bool is_kept = false;  ///< Its cache is to outlive it.
  int past_slots = 0;    ///< Of the kept cache that it continues, if any.
  int draft = 0;         ///< The tokens that the client proposes in each step after the first.

  [[nodiscard]] int prompt_end() const { return past_slots + prompt_tokens; }

  /// The slots that are filled once it has had so many results. The last token generated has none.
  [[nodiscard]] int slots_after(int steps) const {
    return prompt_end() + (steps > 0 ? steps - 1 : 0) * (draft + 1);
  }
  [[nodiscard]] int slots() const { return slots_after(new_tokens); }

  /// How many words the client sends for each step after the first. See DraftStep.
  [[nodiscard]] std::size_t step_words() const {
    return draft == 0 ? 0 : 2 * static_cast<std::size_t>(draft) + 3;
  }

  /// Where the parts of a PromptShare begin.
  [[nodiscard]] std::size_t length_word() const { return prompt_tokens; }
  [[nodiscard]] std::size_t draw_word(std::size_t step) const { return length_word() + 1 + step; }
  [[nodiscard]] std::size_t keep_word() const { return draw_word(new_tokens); }
  [[nodiscard]] std::size_t pad_word(std::size_t step) const {
    return keep_word() + (past_slots > 0 ? 1 : 0) + (step - 1) * step_words();
  }

  /// All of it, for the parties to agree on.
  [[nodiscard]] std::string canonical() const;
};

struct Prompt {
  SequenceShape shape;
  std::vector<std::int32_t> ids;     ///< From 1 to prompt_tokens, with no padding.
  std::vector<std::uint32_t> draws;  ///< One for each new token, from make_draws().

  /// With past slots: the session of the request that left them, and how many of its tokens `ids` follow.
  std::string continues{};
  std::size_t keep = 0;
};

/// What a client sends one party: a share of the padded ids, the true length, the draws, any `keep`, and a
/// pad for each word of any drafted steps. A prompt to continue is padded in front, and a text to score
/// behind.
struct PromptShare {
  SequenceShape shape;
  ReplicatedShare share;

  /// How many words a component has.
  [[nodiscard]] std::size_t words() const {
    return shape.pad_word(shape.new_tokens > 0 ? shape.new_tokens : 1);
  }
};

/// What a client that drafts chooses for one step. The step gives the token that follows each of `ids`.
struct DraftStep {
  std::vector<std::int32_t> ids;     ///< The newest token, and then the draft.
  std::vector<std::uint32_t> draws;  ///< For the token after each.
  std::size_t keep = 0;              ///< How many of the tokens so far they follow.
};

/// The one-time pads of a request's drafted steps. The parties have shares of them, so a step's words can go
/// to one party, and be passed on, as they are.
class StepPads {
 public:
  explicit StepPads(const SequenceShape& shape);

  [[nodiscard]] std::span<const std::uint64_t> all() const { return pads_; }

  /// The next step's ids, draws and `keep`, each less its pad.
  std::vector<std::uint64_t> hide(const DraftStep& step);

 private:
  std::size_t step_words_;
  std::vector<std::uint64_t> pads_;
  std::size_t used_ = 0;
};

/// These take each token as it is chosen, or the logits that follow the next few tokens of a text, row by
/// row. They return whether to go on. Stop tokens, and the end of the context, are for them to notice.
using TokenSink = std::function<bool(std::int32_t id)>;
using LogitSink = std::function<bool(std::span<const float> rows)>;

/// Throws bad_input unless the model offers a request of this shape. The padded prompt and the reply may
/// each be as long as the context, since only the client knows how much of the prompt is padding.
void check_sequence(const ModelCard& card, const SequenceShape& shape);

/// check_sequence(), and that the prompt has its shape and its ids are in the model's table.
void check_prompt(const ModelCard& card, const Prompt& prompt);

/// Uniform numbers of kDrawBits bits. A seed always gives the same ones, however many are asked for.
std::vector<std::uint32_t> make_draws(std::optional<std::uint64_t> seed, int count);

/// What share_prompt() splits. `pads` are StepPads::all().
std::vector<std::uint64_t> prompt_words(const Prompt& prompt, std::span<const std::uint64_t> pads = {});

std::array<PromptShare, 3> share_prompt(const Prompt& prompt, std::span<const std::uint64_t> pads = {});

/// Adds the three shares of a generated token. Throws `cheating` unless they give one of the model's ids.
std::int32_t reconstruct_token(const ModelCard& card, const std::array<ResultShare, 3>& shares);

/// The same for the `count` tokens of a drafted step.
std::vector<std::int32_t> reconstruct_tokens(const ModelCard& card, const std::array<ResultShare, 3>& shares,
                                             std::size_t count);

/// A padded prompt and its reply may each fill the context.
inline std::size_t most_slots(const ModelCard& card) {
  return 2 * static_cast<std::size_t>(card.config.max_tokens);
}

}  // namespace tercet
