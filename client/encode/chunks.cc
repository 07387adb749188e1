#include "client/encode/chunks.h"

#include "core/error.h"

namespace tercet {
namespace {

constexpr std::size_t kLeastRoom = 4;

}  // namespace

Chunks::Chunks(std::vector<Token> tokens, std::size_t limit) : tokens_(std::move(tokens)) {
  if (tokens_.size() <= limit) {
    spans_ = {text_ = {0, tokens_.size()}};
    return;
  }
  for (std::size_t start = 0, end = 0; end <= tokens_.size(); ++end) {
    if (end < tokens_.size() && tokens_[end].word >= 0) continue;
    if (end - start > text_.end - text_.start) text_ = {start, end};
    start = end + 1;
  }
  const std::size_t others = tokens_.size() - (text_.end - text_.start);
  if (others + kLeastRoom > limit) {
    fail(ErrorKind::bad_input,
         "option `chunk` cuts only the longer text of a pair, and the other tokens take ", others,
         " of a window's ", limit, ". Shorten the other text, or raise option `pad_to`.");
  }

  const std::size_t room = limit - others;
  // The start of the word at `place`, unless that is far back.
  const auto word_start = [&](std::size_t place) {
    std::size_t start = place;
    while (place - start <= room / 4 && tokens_[start - 1].word == tokens_[place].word) --start;
    return place - start <= room / 4 ? start : place;
  };
  std::size_t start = text_.start;
  for (; start + room < text_.end; start = word_start(spans_.back().end - room / 4))
    spans_.push_back({start, word_start(start + room)});
  spans_.push_back({start, text_.end});
}

std::vector<Token> Chunks::window(std::size_t index) const {
  std::vector<Token> tokens;
  for (const auto [start, end] : {Span{0, text_.start}, spans_.at(index), Span{text_.end, tokens_.size()}}) {
    const std::span part = std::span(tokens_).subspan(start, end - start);
    tokens.insert(tokens.end(), part.begin(), part.end());
  }
  return tokens;
}

Chunks::Span Chunks::own_part(std::size_t index) const {
  const auto middle = [&](std::size_t later) { return (spans_[later].start + spans_[later - 1].end) / 2; };
  return {index == 0 ? text_.start : middle(index), index + 1 == count() ? text_.end : middle(index + 1)};
}

std::vector<float> Chunks::by_token(Outputs outputs, std::size_t width) const {
  std::vector<float> merged;
  for (std::size_t index = 0; index < count(); ++index) {
    Span own = own_part(index);
    if (index == 0) own.start = 0;
    if (index + 1 == count()) own.end = tokens_.size();
    const std::size_t skipped = spans_[index].start - text_.start;
    const std::span part =
        std::span(outputs[index]).subspan((own.start - skipped) * width, (own.end - own.start) * width);
    merged.insert(merged.end(), part.begin(), part.end());
  }
  return merged;
}

std::vector<float> Chunks::mean(Outputs outputs) const {
  std::vector<float> sum(outputs.front().size());
  for (std::size_t index = 0; index < count(); ++index) {
    const Span own = own_part(index);
    const float weight =
        static_cast<float>(own.end - own.start) / static_cast<float>(text_.end - text_.start);
    for (std::size_t i = 0; i < sum.size(); ++i) sum[i] += weight * outputs[index][i];
  }
  return sum;
}

}  // namespace tercet
