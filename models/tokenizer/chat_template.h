#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "models/tokenizer/chat_conversation.h"
#include "models/tokenizer/tokenizer.h"

namespace tercet {

struct ChatPrompt {
  std::string text;
  std::vector<std::int32_t> ids;
  std::size_t counted = 0;  ///< ChatTemplate::count(), which is at least the number of ids.
  std::string outline{};    ///< See outline_of().
};

/// Lays a conversation out by the model's template, which it does not trust. See docs/generation.md.
class ChatTemplate {
 public:
  /// Throws bad_input if the model has no template, or one that cannot be read. `tokenizer` must be that of
  /// `files`, and outlive this. A model may have another template for conversations with tools.
  ChatTemplate(const TokenizerFiles& files, const Tokenizer& tokenizer, bool for_tools = false);
  ~ChatTemplate();

  /// Throws bad_input if the template fails, if it acts on what a message says, or if a message would forge
  /// a turn.
  [[nodiscard]] ChatPrompt lay_out(const Conversation& conversation) const;

  /// The length to go by in all that a party can see. The template cannot make it depend on a word.
  [[nodiscard]] std::size_t count(const Conversation& conversation) const;

  /// What ends the assistant's turn: tokens, and markers that are plain text.
  [[nodiscard]] std::vector<std::int32_t> stop_ids() const;
  [[nodiscard]] std::vector<std::string> stop_strings() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet
