#pragma once

#include <set>

#include "models/tokenizer/chat_rendering.h"
#include "models/tokenizer/tokenizer.h"

namespace tercet {

/// Stands for a message before the template's own text, since some tokens are found only after a space or at
/// the very start.
inline constexpr char32_t kAfterText = U'0';

/// What a chat template marks turns with, and tokenizing that keeps a message from writing it.
class ChatMarkers {
 public:
  /// It must outlive this.
  explicit ChatMarkers(const Tokenizer& tokenizer) : tokenizer_(&tokenizer) {}

  /// Notes the added tokens in some of the template's own text, and returns the first.
  std::optional<std::int32_t> learn_tokens(const std::string& text);

  /// Notes the markers around the messages of a rendering on placeholders. Returns the first token after
  /// message 2. With `only_results`, takes plain markers only from around the results of tools.
  std::optional<std::int32_t> learn(const ChatRendering& rendering, bool only_results = false);

  /// Special tokens and markers stay plain text where they are not all the template's. Throws bad_input if
  /// one is formed even so.
  [[nodiscard]] std::vector<std::int32_t> encode(jinja::View text) const;

  /// Throws bad_input if a message has a part in a marker that is plain text.
  void refuse_plain_markers(const ChatRendering& rendering) const;

  /// The plain markers, as a reply would have them.
  [[nodiscard]] std::vector<std::string> stop_strings() const;

 private:
  /// A marker that is no added token. It counts only with a newline before or after it, if those are set.
  struct Plain {
    std::u32string text;
    bool starts_line = false;
    bool ends_line = false;

    auto operator<=>(const Plain&) const = default;
  };

  [[nodiscard]] std::vector<Token> tokenize(const std::string& text) const;
  [[nodiscard]] bool is_added(std::u32string_view spelling) const;
  [[nodiscard]] std::vector<Token> marker_tokens(const std::u32string& text) const;
  [[nodiscard]] std::u32string without_tokens(const std::u32string& text) const;
  [[nodiscard]] std::vector<jinja::Char> as_read(jinja::View text) const;
  void learn_labels(const std::u32string& gap, bool first_too);
  void learn_lines(const std::u32string& gap);
  void add(Plain marker);

  const Tokenizer* tokenizer_;
  std::set<std::int32_t> tokens_;
  std::set<Plain> plain_;
};

}  // namespace tercet
