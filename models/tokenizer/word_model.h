#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "core/error.h"
#include "models/tokenizer/spec.h"
#include "models/tokenizer/unicode.h"

namespace tercet {

/// A token, and the characters that it covers in the word or text that it was found in.
struct Piece {
  std::int32_t id = 0;
  std::size_t begin = 0;
  std::size_t end = 0;
};

/// Cuts one word into tokens.
class WordModel {
 public:
  virtual ~WordModel() = default;

  [[nodiscard]] virtual std::vector<Piece> split(TextView word) const = 0;
};

/// These throw bad_input if the spec needs a token that the vocabulary lacks.
std::unique_ptr<WordModel> make_word_model(const WordPieceSpec& spec, Vocabulary vocabulary);
std::unique_ptr<WordModel> make_word_model(const BpeSpec& spec, Vocabulary vocabulary);
std::unique_ptr<WordModel> make_word_model(const ScoredBpeSpec& spec, const Vocabulary& vocabulary);
std::unique_ptr<WordModel> make_word_model(const UnigramSpec& spec, const Vocabulary& vocabulary);

inline std::int32_t required_id(const Vocabulary& vocabulary, const std::string& token, const char* role) {
  const auto found = vocabulary.find(token);
  if (found == vocabulary.end()) {
    fail(ErrorKind::bad_input, "the tokenizer's vocabulary lacks \"", token, "\", ", role,
         ". Its files are cut off or from different models: download or save them again.");
  }
  return found->second;
}

}  // namespace tercet
