#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "models/tokenizer/tokenizer.h"

namespace tercet {

struct ChatTurn {
  std::string role;  ///< "system", "user" or "assistant".
  std::string content;
};

/// Lays a conversation out as the model was trained to read it: ChatML, Llama 2 or Llama 3.
class ChatTemplate {
 public:
  /// Throws bad_input if the model has no template, or one of another kind, which it names. `tokenizer` must
  /// be that of `files`, and outlive this.
  ChatTemplate(const TokenizerFiles& files, const Tokenizer& tokenizer);
  ~ChatTemplate();

  /// The prompt for the assistant's next turn. Special tokens written in a turn's content stay plain text.
  /// Throws bad_input for an unknown role, or an order of roles that the template cannot express.
  [[nodiscard]] std::vector<std::int32_t> encode(std::span<const ChatTurn> turns) const;

  /// The tokens that end the assistant's turn.
  [[nodiscard]] std::vector<std::int32_t> stop_ids() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet
