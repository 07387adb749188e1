#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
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

/// What replaces a character, or a short grapheme cluster that starts with the key. No key starts another.
using CharacterMap = std::map<std::u32string, std::u32string, std::less<>>;

struct NormalizerStep {
  enum Kind {
    clean,
    space_ideographs,
    nfd,
    nfc,
    strip_accents,
    strip_marks,
    lowercase,
    prepend,
    replace,
    map
  };
  Kind kind = clean;
  char32_t added = 0;    ///< By `prepend` and `replace`.
  char32_t removed = 0;  ///< By `replace`.
  CharacterMap rules{};  ///< Of `map`.
};

struct BertWordsSpec {};
struct WhitespaceSplitSpec {};
struct SplitSpec {
  std::string pattern;  ///< Each match is a word, and so is each stretch between two.
};
struct ByteLevelSpec {
  bool add_prefix_space = false;
  bool split = true;  ///< By GPT-2's pattern.
};
struct MetaspaceSpec {
  enum class Prefix { never, first, always };  ///< `first` is at the start of the whole text alone.
  char32_t mark = 0;                           ///< Stands for a space.
  Prefix prefix = Prefix::always;
  bool split = true;  ///< Before each mark.
};
using PreTokenizerStep =
    std::variant<BertWordsSpec, WhitespaceSplitSpec, SplitSpec, ByteLevelSpec, MetaspaceSpec>;

struct WordPieceSpec {
  std::string unknown;
  std::string continuation_prefix;
  std::size_t max_word_length = 0;  ///< A longer word is unknown.
};
/// What becomes of a character outside the vocabulary. With neither bytes nor `unknown`, it is dropped.
struct FallbackSpec {
  bool bytes = false;  ///< A token such as <0xE2> for each of its bytes.
  std::optional<std::string> unknown;
  bool fuse_unknown = false;
};
struct BpeSpec {
  std::vector<std::pair<std::string, std::string>> merges;  ///< Best first.
  FallbackSpec fallback;
  bool ignore_merges = false;  ///< A word that is in the vocabulary is one token.
};
struct ScoredBpeSpec {
  std::vector<std::pair<std::string, double>>
      scores;  ///< Of the tokens that text can form. Higher is better.
  FallbackSpec fallback;
};
struct UnigramSpec {
  std::vector<double> scores;  ///< By id. Higher is better.
  std::int32_t unknown = 0;    ///< One of those ids. It stands for a run of unknown characters.
};
using WordModelSpec = std::variant<WordPieceSpec, BpeSpec, ScoredBpeSpec, UnigramSpec>;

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
  bool cut_start = false;         ///< Truncation keeps the end of a text.
};

/// How tokens become text again.
struct DecoderSpec {
  enum class Start { unchanged, without_one_space, without_marks };
  bool byte_level = false;          ///< Tokens are written in GPT-2's alphabet.
  bool byte_tokens = false;         ///< A token such as <0xE2> is a byte.
  std::string space_mark;           ///< Stands for a space.
  Start start = Start::unchanged;   ///< Of a text's first token.
  bool spaced = false;              ///< A space goes between tokens,
  std::string continuation_prefix;  ///< except before one that starts with this.
  bool tidy_punctuation = false;    ///< Nor before a full stop, a comma and the like.
  std::string refusal;              ///< Why this tokenizer cannot decode, if so.
};

struct TokenizerSpec {
  Vocabulary vocabulary;
  std::vector<std::pair<std::string, std::int32_t>> shadowed_tokens;  ///< Spelled like a later one.
  std::vector<AddedToken> added_tokens;
  std::vector<NormalizerStep> normalizer;
  std::vector<PreTokenizerStep> pre_tokenizer;
  WordModelSpec word_model;
  TemplateSpec layout;
  DecoderSpec decoder;
};

}  // namespace tercet
