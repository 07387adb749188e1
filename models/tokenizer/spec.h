#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <variant>
#include <vector>

namespace tercet {

// A tokenizer as plain data. Each file format is read into a TokenizerSpec, and each stage is built from
// its part of one, so a new format touches no stage and a new stage touches only its readers.

using Vocabulary = std::unordered_map<std::string, std::int32_t>;

/// A token that is found in the text before the text is split into words.
struct AddedToken {
  std::string content;
  std::int32_t id = 0;
  bool special = false;      ///< Not looked for when special tokens are off.
  bool normalized = false;   ///< Looked for after normalisation rather than before.
  bool single_word = false;  ///< Not inside a longer word.
  bool strip_left = false;   ///< Takes the white space before it.
  bool strip_right = false;
};

enum class NormalizerStep { clean, space_ideographs, nfd, nfc, strip_accents, strip_marks, lowercase };

struct WholeTextSpec {};
struct BertWordsSpec {};
struct ByteLevelSpec {
  bool add_prefix_space = false;
  bool split = true;  ///< By GPT-2's pattern.
};
using PreTokenizerSpec = std::variant<WholeTextSpec, BertWordsSpec, ByteLevelSpec>;

struct WordPieceSpec {
  std::string unknown;
  std::string continuation_prefix;
  std::size_t max_word_length = 0;  ///< A longer word is unknown.
};
struct BpeSpec {
  std::vector<std::pair<std::string, std::string>> merges;  ///< Best first.
  std::optional<std::string> unknown;  ///< Without it, characters outside the vocabulary are dropped.
  bool fuse_unknown = false;
  bool ignore_merges = false;  ///< A word that is in the vocabulary is one token.
};
using WordModelSpec = std::variant<WordPieceSpec, BpeSpec>;

struct TemplateItem {
  enum class Kind { token, first_text, second_text };
  Kind kind = Kind::token;
  std::int32_t type_id = 0;
  std::int32_t id = 0;  ///< For a token.
};

struct TemplateSpec {
  std::vector<TemplateItem> single;
  std::vector<TemplateItem> pair;
  bool trim_offsets = false;      ///< A token's offsets leave out the spaces at its ends.
  bool keep_first_space = false;  ///< Except the one that add_prefix_space may have put first.
};

struct TokenizerSpec {
  Vocabulary vocabulary;
  std::vector<AddedToken> added_tokens;
  std::vector<NormalizerStep> normalizer;
  PreTokenizerSpec pre_tokenizer;
  WordModelSpec word_model;
  TemplateSpec layout;
};

}  // namespace tercet
