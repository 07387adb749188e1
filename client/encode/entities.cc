#include "client/encode/entities.h"

#include <algorithm>

#include "client/encode/scores.h"
#include "core/text.h"

namespace tercet {
namespace {

/// A token, or a whole word, with its best label.
struct Piece {
  std::string_view label;
  float score = 0;
  std::size_t start = 0;
  std::size_t end = 0;
};

/// A text whose places count characters.
class Characters {
 public:
  explicit Characters(std::string_view text) : text_(text) {
    for (std::size_t index = 0; index < text.size(); ++index) {
      if (starts_character(text[index])) starts_.push_back(index);
    }
    starts_.push_back(text.size());
  }

  [[nodiscard]] std::string_view between(std::size_t start, std::size_t end) const {
    const std::size_t last = starts_.size() - 1;
    const std::size_t first = starts_[std::min(start, last)];
    return text_.substr(first, starts_[std::min(std::max(start, end), last)] - first);
  }

 private:
  std::string_view text_;
  std::vector<std::size_t> starts_;  ///< The byte at which each starts, and then the size of the text.
};

bool goes_on(const Characters& text, const Token& previous, const Token& token, Words words) {
  if (words == Words::none || previous.word < 0) return false;
  if (words == Words::marked) return previous.word == token.word;
  // The pipeline starts a word at the unknown token too. Among bytes, only its own spelling gives that one.
  return token.start > 0 &&
         text.between(token.start - 1, token.start + 1).find(' ') == std::string_view::npos &&
         text.between(token.start, token.end) != "<unk>";
}

std::vector<Piece> label_pieces(const Characters& text, std::span<const Token> tokens,
                                std::span<const float> logits, std::span<const std::string> labels,
                                Words words) {
  std::vector<Piece> pieces;
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    const Token& token = tokens[index];
    if (token.word < 0) continue;
    if (index > 0 && goes_on(text, tokens[index - 1], token, words)) {
      pieces.back().end = token.end;
      continue;
    }
    const std::vector<float> scores =
        to_scores(logits.subspan(index * labels.size(), labels.size()), Scoring::softmax);
    const std::size_t best = argmax(scores);
    pieces.push_back({labels[best], scores[best], token.start, token.end});
  }
  return pieces;
}

std::string_view without_position(std::string_view label) {
  return label.starts_with("B-") || label.starts_with("I-") ? label.substr(2) : label;
}

bool continues(const Piece& previous, const Piece& piece) {
  return !piece.label.starts_with("B-") && without_position(piece.label) == without_position(previous.label);
}

}  // namespace

std::vector<sdk::Entity> find_entities(std::string_view text, std::span<const Token> tokens,
                                       std::span<const float> logits, std::span<const std::string> labels,
                                       Words words) {
  const Characters characters(text);
  const std::vector<Piece> pieces = label_pieces(characters, tokens, logits, labels, words);
  std::vector<sdk::Entity> entities;
  for (std::size_t next = 0; next < pieces.size();) {
    const std::size_t first = next;
    float sum = pieces[next++].score;
    while (next < pieces.size() && continues(pieces[next - 1], pieces[next])) sum += pieces[next++].score;

    // The pipeline drops whatever comes before the first hyphen, not only B and I.
    const std::string_view label = pieces[first].label.substr(pieces[first].label.find('-') + 1);
    if (label == "O") continue;
    const std::size_t start = pieces[first].start;
    const std::size_t end = pieces[next - 1].end;
    entities.push_back({.label = std::string(label),
                        .score = sum / static_cast<float>(next - first),
                        .start = start,
                        .end = end,
                        .text = std::string(characters.between(start, end))});
  }
  return entities;
}

}  // namespace tercet
