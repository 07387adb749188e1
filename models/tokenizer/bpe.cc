// Byte-pair encoding, by a list of merges or by SentencePiece's scores.

#include <algorithm>
#include <array>

#include "models/tokenizer/bytes.h"
#include "models/tokenizer/merging.h"
#include "models/tokenizer/word_model.h"

namespace tercet {
namespace {

/// Stands in for characters that the vocabulary lacks.
class Fallback {
 public:
  Fallback(const FallbackSpec& spec, const Vocabulary& vocabulary) : fuse_unknown_(spec.fuse_unknown) {
    if (spec.unknown) unknown_ = required_id(vocabulary, *spec.unknown, "its token for unknown characters");
    bytes_.fill(-1);
    for (std::size_t byte = 0; spec.bytes && byte < bytes_.size(); ++byte) {
      if (const auto found = vocabulary.find(byte_token(byte)); found != vocabulary.end()) {
        bytes_[byte] = found->second;
      }
    }
  }

  /// Appends the pieces of character `at` of `word`.
  void add(const Utf8Word& word, std::size_t at, std::vector<Piece>& pieces) const {
    const std::string_view character = word.slice(at, at + 1);
    if (std::ranges::all_of(character, [&](unsigned char byte) { return bytes_[byte] >= 0; })) {
      for (const unsigned char byte : character) pieces.push_back({bytes_[byte], at, at + 1});
    } else if (fuse_unknown_ && !pieces.empty() && pieces.back().id == unknown_) {
      pieces.back().end = at + 1;
    } else if (unknown_) {
      pieces.push_back({*unknown_, at, at + 1});
    }
  }

 private:
  std::array<std::int32_t, 256> bytes_{};  ///< -1 for a byte without a token.
  std::optional<std::int32_t> unknown_;
  bool fuse_unknown_;
};

class Bpe final : public WordModel {
 public:
  Bpe(const BpeSpec& spec, Vocabulary vocabulary)
      : vocabulary_(std::move(vocabulary)),
        fallback_(spec.fallback, vocabulary_),
        ignore_merges_(spec.ignore_merges) {
    const auto id = [&](const std::string& token) {
      return required_id(vocabulary_, token, "which a merge needs");
    };
    merges_.reserve(spec.merges.size());
    double rank = 0;
    for (const auto& [left, right] : spec.merges) {
      merges_[pair_key(id(left), id(right))] = {rank++, id(left + right)};
    }
  }

  [[nodiscard]] std::vector<Piece> split(TextView word) const override {
    const Utf8Word spelling(word);
    if (ignore_merges_) {
      const auto whole = vocabulary_.find(spelling.bytes);
      if (whole != vocabulary_.end()) return {{whole->second, 0, word.size()}};
    }
    std::vector<Piece> pieces;
    for (std::size_t at = 0; at < word.size(); ++at) {
      const auto found = vocabulary_.find(std::string(spelling.slice(at, at + 1)));
      if (found != vocabulary_.end()) {
        pieces.push_back({found->second, at, at + 1});
      } else {
        fallback_.add(spelling, at, pieces);
      }
    }
    merge_pieces(pieces, [&](const Piece& left, const Piece& right) {
      const auto found = merges_.find(pair_key(left.id, right.id));
      return found == merges_.end() ? nullptr : &found->second;
    });
    return pieces;
  }

 private:
  static std::uint64_t pair_key(std::int32_t left, std::int32_t right) {
    return static_cast<std::uint64_t>(left) << 32 | static_cast<std::uint32_t>(right);
  }

  Vocabulary vocabulary_;
  Fallback fallback_;
  std::unordered_map<std::uint64_t, Merge> merges_;
  bool ignore_merges_;
};

/// Any two neighbours may join if they spell a token, even a character that is none by itself.
class ScoredBpe final : public WordModel {
 public:
  ScoredBpe(const ScoredBpeSpec& spec, const Vocabulary& vocabulary) : fallback_(spec.fallback, vocabulary) {
    tokens_.reserve(spec.scores.size());
    for (const auto& [token, score] : spec.scores) {
      tokens_[token] = {-score, required_id(vocabulary, token, "which has a score")};
    }
  }

  [[nodiscard]] std::vector<Piece> split(TextView word) const override {
    const Utf8Word spelling(word);
    const auto find = [&](std::size_t begin, std::size_t end) {
      const auto found = tokens_.find(std::string(spelling.slice(begin, end)));
      return found == tokens_.end() ? nullptr : &found->second;
    };
    constexpr std::int32_t missing = -1;
    std::vector<Piece> merged;
    for (std::size_t at = 0; at < word.size(); ++at) {
      const Merge* token = find(at, at + 1);
      merged.push_back({token == nullptr ? missing : token->id, at, at + 1});
    }
    merge_pieces(merged, [&](const Piece& left, const Piece& right) { return find(left.begin, right.end); });
    std::vector<Piece> pieces;
    for (const Piece& piece : merged) {
      if (piece.id == missing) {
        fallback_.add(spelling, piece.begin, pieces);
      } else {
        pieces.push_back(piece);
      }
    }
    return pieces;
  }

 private:
  Fallback fallback_;
  std::unordered_map<std::string, Merge> tokens_;
};

}  // namespace

std::unique_ptr<WordModel> make_word_model(const BpeSpec& spec, Vocabulary vocabulary) {
  return std::make_unique<Bpe>(spec, std::move(vocabulary));
}

std::unique_ptr<WordModel> make_word_model(const ScoredBpeSpec& spec, const Vocabulary& vocabulary) {
  return std::make_unique<ScoredBpe>(spec, vocabulary);
}

}  // namespace tercet
