#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace tercet {

/// What a checkpoint's chat template does, as far as the supported kinds differ.
struct ChatStyle {
  enum class Kind { chat_ml, llama2, llama3 };
  Kind kind = Kind::chat_ml;
  bool start_token = false;  ///< The conversation, or each exchange of Llama 2, begins with it.
  bool trim = false;         ///< Contents lose the white space at their ends.
  std::optional<std::string> default_system;  ///< For a conversation that starts with no system turn.

  /// Llama 3.1 and later put dates before the system turn's content.
  struct Dates {
    std::string cutoff_line;
    std::optional<std::string> fixed_today;  ///< Without it, today's.
  };
  std::optional<Dates> dates;
};

/// Reads the markers and settings in a template's Jinja text, which is never run. Throws bad_input, saying
/// what it looks like, for a template of another kind.
ChatStyle recognize_chat_style(std::string_view jinja, std::string_view start_token);

}  // namespace tercet
