#include "client/entities.h"

#include "client/scores.h"

namespace tercet {
namespace {

/// A token, or a whole word, with its best label.
struct Piece {
  std::string_view label;
  float score = 0;
  std::size_t start = 0;
  std::size_t end = 0;
};

std::vector<Piece> label_pieces(std::span<const Token> tokens, std::span<const float> logits,
                                std::span<const std::string> labels, sdk::Aggregation aggregation) {
  std::vector<Piece> pieces;
  for (std::size_t index = 0; index < tokens.size(); ++index) {
    const Token& token = tokens[index];
    if (token.word < 0) continue;
    if (aggregation == sdk::Aggregation::first && index > 0 && tokens[index - 1].word == token.word) {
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

/// The byte at which each character starts, and then the size of the text.
std::vector<std::size_t> character_starts(std::string_view text) {
  std::vector<std::size_t> starts;
  for (std::size_t index = 0; index < text.size(); ++index) {
    if ((text[index] & 0xC0) != 0x80) starts.push_back(index);
  }
  starts.push_back(text.size());
  return starts;
}

}  // namespace

std::vector<sdk::Entity> find_entities(std::string_view text, std::span<const Token> tokens,
                                       std::span<const float> logits, std::span<const std::string> labels,
                                       sdk::Aggregation aggregation) {
  const std::vector<Piece> pieces = label_pieces(tokens, logits, labels, aggregation);
  const std::vector<std::size_t> starts = character_starts(text);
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
    entities.push_back(
        {.label = std::string(label),
         .score = sum / static_cast<float>(next - first),
         .start = start,
         .end = end,
         .text = std::string(text.substr(starts.at(start), starts.at(end) - starts.at(start)))});
  }
  return entities;
}

}  // namespace tercet
