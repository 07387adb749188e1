#pragma once

// One run of a chat template, on a conversation's texts or on placeholders for them. See docs/generation.md.

#include <array>
#include <map>

#include "models/jinja/template.h"
#include "models/tokenizer/chat_conversation.h"

namespace tercet {

/// Tags that the assistant writes within its own turn. In its messages they count as the template's.
inline constexpr std::array<std::string_view, 4> kAssistantTags = {"<think>", "</think>", "<tool_call>",
                                                                   "</tool_call>"};

/// A string or a number of a conversation.
struct ChatSource {
  std::string text;
  std::size_t message = 0;     ///< Counted from 1, or 0 for the tools.
  bool is_content = false;     ///< Of a message or its reasoning, rather than of a call or a tool.
  bool is_result = false;      ///< In a message from a tool.
  std::size_t characters = 0;  ///< Of what the template was given for it.
  bool is_reasoning = false;   ///< A message has that under several names.
  bool is_name = false;        ///< The name or id of a tool or a call, and no argument.

  [[nodiscard]] std::string place() const;
};

/// A stretch of a rendering that has one source.
struct ChatRun {
  std::uint32_t source = 0;  ///< 0 for the template's own words.
  jinja::View text;
};

class ChatRendering {
 public:
  /// What a template is given besides the conversation.
  struct Setting {
    const jinja::Template& jinja;
    const std::map<std::string, std::string>& named_tokens;
    std::size_t steps;  ///< A rendering may take so many, and more for a long conversation.
    std::tm now;
  };
  enum class Texts { real, placeholders };

  /// Throws bad_input. Both kinds of rendering number their sources alike.
  ChatRendering(const Setting& setting, const Conversation& conversation, Texts texts);

  [[nodiscard]] jinja::View text() const { return text_; }
  [[nodiscard]] std::vector<ChatRun> runs() const;

  /// By Origin::source. The first stands for the template.
  [[nodiscard]] const std::vector<ChatSource>& sources() const { return sources_; }

  /// Whether there are tools, calls or other strings that are not a message's text.
  [[nodiscard]] bool has_names() const;

 private:
  std::size_t size_;
  jinja::Budget budget_;
  std::vector<ChatSource> sources_{1};
  jinja::Text text_;
};

}  // namespace tercet
