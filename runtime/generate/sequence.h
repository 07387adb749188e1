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

/// The public part.
struct SequenceShape {
  Task task = Task::generate;  ///< Or `score`.
  int prompt_tokens = 0;       ///< With padding.
  int new_tokens = 0;          ///< The most to generate; 0 for `score`.
  Sampling sampling;

  /// The tokens that pass through the model. The last one generated does not.
  [[nodiscard]] int slots() const { return prompt_tokens + (new_tokens > 0 ? new_tokens - 1 : 0); }

  /// All of it, for the parties to agree on.
  [[nodiscard]] std::string canonical() const;
};

struct Prompt {
  SequenceShape shape;
  std::vector<std::int32_t> ids;     ///< From 1 to prompt_tokens, with no padding.
  std::vector<std::uint32_t> draws;  ///< One for each new token, from make_draws().
};

/// What a client sends one party: a share of the padded ids, the true length and the draws, one after
/// another. A prompt to continue is padded in front, and a text to score behind.
struct PromptShare {
  SequenceShape shape;
  ReplicatedShare share;

  /// How many words a component has.
  [[nodiscard]] std::size_t words() const {
    return static_cast<std::size_t>(shape.prompt_tokens) + 1 + static_cast<std::size_t>(shape.new_tokens);
  }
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

/// What share_prompt() splits.
std::vector<std::uint64_t> prompt_words(const Prompt& prompt);

std::array<PromptShare, 3> share_prompt(const Prompt& prompt);

/// Adds the three shares of a generated token. Throws `cheating` unless they give one of the model's ids.
std::int32_t reconstruct_token(const ModelCard& card, const std::array<ResultShare, 3>& shares);

}  // namespace tercet
