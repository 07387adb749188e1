#pragma once

#include <span>
#include <vector>

#include "models/tokenizer/tokenizer.h"

namespace tercet {

/// A record as the windows that a model can take. They move over its longest text, and each has all its other
/// tokens. Neighbours overlap by about a quarter, and start at a word where they can.
class Chunks {
 public:
  using Outputs = std::span<const std::vector<float>>;  ///< One for each window.

  /// A record that fits is its own window. Throws bad_input if the other tokens leave too little room.
  Chunks(std::vector<Token> tokens, std::size_t limit);

  [[nodiscard]] const std::vector<Token>& tokens() const { return tokens_; }
  [[nodiscard]] std::size_t count() const { return spans_.size(); }
  [[nodiscard]] std::vector<Token> window(std::size_t index) const;

  /// `width` outputs for each of tokens(), from the window in which it has the most context.
  [[nodiscard]] std::vector<float> by_token(Outputs outputs, std::size_t width) const;

  /// The mean, in which each window counts for the tokens that by_token() would take from it.
  [[nodiscard]] std::vector<float> mean(Outputs outputs) const;

 private:
  struct Span {
    std::size_t start = 0;
    std::size_t end = 0;
  };

  /// The tokens that a window answers for: from the middle of one overlap to the middle of the next.
  [[nodiscard]] Span own_part(std::size_t index) const;

  std::vector<Token> tokens_;
  Span text_;
  std::vector<Span> spans_;
};

}  // namespace tercet
