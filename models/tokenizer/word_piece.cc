#include <algorithm>

#include "models/tokenizer/word_model.h"

namespace tercet {
namespace {

/// Takes the longest token that fits, from left to right. A word with a gap is unknown as a whole.
class WordPiece final : public WordModel {
 public:
  WordPiece(WordPieceSpec spec, Vocabulary vocabulary)
      : spec_(std::move(spec)),
        vocabulary_(std::move(vocabulary)),
        unknown_(required_id(vocabulary_, spec_.unknown, "its token for unknown words")) {
    for (const auto& [token, id] : vocabulary_) longest_token_ = std::max(longest_token_, token.size());
  }

  [[nodiscard]] std::vector<Piece> split(TextView word) const override {
    const Piece unknown{unknown_, 0, word.size()};
    if (word.size() > spec_.max_word_length) return {unknown};
    const Utf8Word spelling(word);
    std::vector<Piece> pieces;
    for (std::size_t begin = 0; begin < word.size(); begin = pieces.back().end) {
      const std::optional<Piece> piece = longest_at(spelling, begin, word.size());
      if (!piece) return {unknown};
      pieces.push_back(*piece);
    }
    return pieces;
  }

 private:
  [[nodiscard]] std::optional<Piece> longest_at(const Utf8Word& word, std::size_t begin,
                                                std::size_t length) const {
    std::string token;
    for (std::size_t end = std::min(length, begin + longest_token_); end > begin; --end) {
      token.assign(begin == 0 ? std::string_view() : spec_.continuation_prefix)
          .append(word.slice(begin, end));
      if (const auto found = vocabulary_.find(token); found != vocabulary_.end()) {
        return Piece{found->second, begin, end};
      }
    }
    return std::nullopt;
  }

  WordPieceSpec spec_;
  Vocabulary vocabulary_;
  std::int32_t unknown_;
  std::size_t longest_token_ = 0;
};

}  // namespace

std::unique_ptr<WordModel> make_word_model(const WordPieceSpec& spec, Vocabulary vocabulary) {
  return std::make_unique<WordPiece>(spec, std::move(vocabulary));
}

}  // namespace tercet
