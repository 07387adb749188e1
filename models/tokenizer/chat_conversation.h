#pragma once

#include <memory>
#include <nlohmann/json_fwd.hpp>
#include <optional>
#include <span>
#include <string>
#include <string_view>

namespace tercet {

struct ChatTurn {
  std::string role;
  std::string content;
};

/// What a chat template is given. Making one throws bad_input, which quotes none of it, if it is malformed.
class Conversation {
 public:
  /// `tools` is a list in JSON, or empty.
  explicit Conversation(std::span<const ChatTurn> turns, std::string_view tools = {},
                        std::optional<bool> enable_thinking = std::nullopt);

  /// From an object with `messages`, and perhaps `tools`, `enable_thinking` and `add_generation_prompt`.
  static Conversation parse(std::string_view json, const std::string& place);

  [[nodiscard]] bool has_tools() const;

  /// By name, as transformers passes them to a template.
  [[nodiscard]] const nlohmann::ordered_json& variables() const { return *variables_; }

 private:
  Conversation() = default;

  std::shared_ptr<const nlohmann::ordered_json> variables_;
};

}  // namespace tercet
