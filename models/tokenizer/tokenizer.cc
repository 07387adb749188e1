#include "models/tokenizer/tokenizer.h"

#include <algorithm>

#include "models/tokenizer/added_tokens.h"
#include "models/tokenizer/bytes.h"
#include "models/tokenizer/gguf_tokenizer.h"
#include "models/tokenizer/layout.h"
#include "models/tokenizer/locality.h"
#include "models/tokenizer/normalizer.h"
#include "models/tokenizer/pre_tokenizer.h"
#include "models/tokenizer/spellings.h"
#include "models/tokenizer/tokenizer_json.h"
#include "models/tokenizer/word_model.h"

namespace tercet {
namespace {

/// Moves a token's offsets past the spaces at the ends of `spelling`.
void trim_offsets(Token& token, TextView spelling, bool keep_one_space) {
  const auto is_space = [](const Character& character) {
    return character.code == byte_alphabet[' '] || is_white_space(character.code);
  };
  std::size_t leading = std::find_if_not(spelling.begin(), spelling.end(), is_space) - spelling.begin();
  const std::size_t trailing =
      std::find_if_not(spelling.rbegin(), spelling.rend(), is_space) - spelling.rbegin();
  if (keep_one_space && leading == 1) leading = 0;
  token.start = std::min(token.start + leading, token.end);
  if (token.end >= trailing) token.end = std::max(token.end - trailing, token.start);
}

}  // namespace

struct Tokenizer::State {
  explicit State(TokenizerSpec spec)
      : spellings(std::make_shared<Spellings>(spec)),
        normalizer(std::move(spec.normalizer)),
        pre_tokenizer(make_pre_tokenizer(spec.pre_tokenizer)),
        word_model(
            std::visit([&](const auto& model) { return make_word_model(model, std::move(spec.vocabulary)); },
                       spec.word_model)),
        layout(std::move(spec.layout)),
        marks_subwords(std::holds_alternative<WordPieceSpec>(spec.word_model)) {
    check_template(layout);
    for (const AddedToken& token : spec.added_tokens) {
      const Text content = decode_utf8(token.content, "an added token");
      if (token.normalized) {
        normalized_tokens.add(normalize(content, normalizer), token);
      } else {
        raw_tokens.add(content, token);
      }
    }
  }

  [[nodiscard]] std::vector<Token> tokenize(const Text& text, bool special,
                                            std::optional<std::size_t> limit) const {
    const auto counts = [&](const AddedToken& token, TextView) { return special || !token.special; };
    return tokenize(text, counts, limit, Origins::as_in_tokenizers);
  }

  [[nodiscard]] std::vector<Token> tokenize(const Text& text, const AddedTokens::Counts& counts,
                                            std::optional<std::size_t> limit, Origins origins) const {
    std::vector<Token> tokens;
    int word_index = 0;
    const auto add_word = [&](TextView word, const std::vector<Piece>& pieces) {
      for (const Piece& piece : pieces) {
        const TextView spelling = word.subspan(piece.begin, piece.end - piece.begin);
        Token token{piece.id, 0, spelling.front().origin, std::size_t{spelling.back().origin} + 1,
                    word_index};
        if (layout.trim_offsets) {
          trim_offsets(token, spelling, layout.keep_first_space && (tokens.empty() || token.start == 0));
        }
        tokens.push_back(token);
      }
      ++word_index;
    };
    // Reading stops after the first ordinary word that reaches the limit.
    bool enough = false;
    const PreTokenizer::TakeWord split_word = [&](TextView word) {
      if (enough) return;
      add_word(word, word_model->split(word));
      enough = limit && tokens.size() >= *limit;
    };

    for (const Segment& raw : raw_tokens.split(text, counts)) {
      if (enough) break;
      if (raw.id) {
        add_word(raw.text, {{*raw.id, 0, raw.text.size()}});
        continue;
      }
      const Text normalized = normalize(raw.text, normalizer, origins);
      for (const Segment& segment : normalized_tokens.split(normalized, counts)) {
        if (enough) break;
        if (segment.id) {
          add_word(segment.text, {{*segment.id, 0, segment.text.size()}});
        } else {
          pre_tokenizer->split(segment.text, split_word);
        }
      }
    }
    return tokens;
  }

  std::shared_ptr<const Spellings> spellings;
  AddedTokens raw_tokens;
  std::vector<NormalizerStep> normalizer;
  AddedTokens normalized_tokens;
  std::unique_ptr<PreTokenizer> pre_tokenizer;
  std::unique_ptr<WordModel> word_model;
  TemplateSpec layout;
  bool marks_subwords;
};

Tokenizer::Tokenizer(const TokenizerFiles& files)
    : state_(std::make_unique<State>(require_locality(
          files.contains(gguf_tokenizer_file) ? read_gguf_spec(files) : read_tokenizer_spec(files)))) {}

Tokenizer::~Tokenizer() = default;

std::vector<Token> Tokenizer::encode(std::string_view text, std::optional<std::string_view> pair,
                                     const EncodeOptions& options) const {
  // Both texts of a pair are read to their ends, to know which is the longer.
  const std::optional<std::size_t> limit = pair || cuts_start() ? std::nullopt : options.truncate_to;
  std::vector<Token> first = state_->tokenize(decode_utf8(text, "the text"), options.special, limit);
  std::optional<std::vector<Token>> second;
  if (pair) second = state_->tokenize(decode_utf8(*pair, "the second text"), options.special, limit);
  return lay_out(state_->layout, std::move(first), std::move(second), options);
}

std::vector<std::int32_t> Tokenizer::encode_parts(std::span<const TextPart> parts) const {
  Text text;
  std::vector<bool> markup;
  for (const TextPart& part : parts) {
    for (const Character& character : decode_utf8(part.text, "the text")) {
      text.push_back({character.code, static_cast<std::uint32_t>(text.size())});
    }
    markup.resize(text.size(), part.markup);
  }
  const auto counts = [&](const AddedToken&, TextView spelling) {
    return std::ranges::all_of(spelling, [&](const Character& each) { return markup[each.origin]; });
  };
  std::vector<std::int32_t> ids;
  for (const Token& token : state_->tokenize(text, counts, std::nullopt, Origins::exact))
    ids.push_back(token.id);
  return ids;
}

bool Tokenizer::cuts_start() const {
  return state_->layout.cut_start;
}

bool Tokenizer::marks_subwords() const {
  return state_->marks_subwords;
}

std::shared_ptr<const Spellings> Tokenizer::spellings() const {
  return state_->spellings;
}

}  // namespace tercet
