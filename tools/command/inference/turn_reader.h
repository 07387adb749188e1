#pragma once

#include <deque>
#include <optional>
#include <string>

#include "tools/command/terminal.h"
#include "tools/input/decode.h"

namespace tercet {

/// The user's side of a chat: the lines of stdin that are not blank, each as soon as it is complete.
class TurnReader {
 public:
  TurnReader(Terminal& terminal, std::string encoding);

  /// Whether someone is typing.
  [[nodiscard]] bool is_interactive() const { return is_interactive_; }

  /// As UTF-8. Empty at the end of the input.
  std::optional<std::string> next();

 private:
  bool read_more();

  Terminal& terminal_;
  DecodeOptions decoding_;
  bool is_interactive_;
  std::deque<std::string> turns_;
};

}  // namespace tercet
