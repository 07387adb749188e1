#include "models/tokenizer/spellings.h"

#include "core/error.h"
#include "models/tokenizer/bytes.h"

namespace tercet {
namespace {

void replace_all(std::string& text, std::string_view from, std::string_view to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
}

}  // namespace

Spellings::Spellings(const TokenizerSpec& spec) : decoder_(spec.decoder) {
  tokens_.reserve(spec.vocabulary.size());
  for (const auto& [token, id] : spec.vocabulary) tokens_.emplace(id, token);
  for (const auto& [token, id] : spec.shadowed_tokens) tokens_.emplace(id, token);
  for (const AddedToken& token : spec.added_tokens) {
    if (token.special) {
      tokens_.erase(token.id);
    } else {
      tokens_[token.id] = token.content;
    }
  }
}

void Spellings::require_support() const {
  if (!decoder_.refusal.empty()) fail(ErrorKind::bad_input, decoder_.refusal);
}

std::string Spellings::spell(std::int32_t id, bool first) const {
  using Start = DecoderSpec::Start;
  std::string text = tokens_.at(id);
  if (decoder_.byte_level) return from_byte_alphabet(text).value_or(text);
  if (decoder_.spaced && !first) {
    const std::string& prefix = decoder_.continuation_prefix;
    text = !prefix.empty() && text.starts_with(prefix) ? text.substr(prefix.size()) : ' ' + text;
  }
  if (decoder_.tidy_punctuation) {
    for (const std::string_view end : {" .", " ?", " !", " ,", " n't", " 'm", " 's", " 've", " 're"}) {
      replace_all(text, end, end.substr(1));
    }
  }
  if (!decoder_.space_mark.empty()) {
    replace_all(text, decoder_.space_mark, first && decoder_.start == Start::without_marks ? "" : " ");
  }
  if (const std::optional<char> byte = from_byte_token(text); byte && decoder_.byte_tokens) text = *byte;
  if (first && decoder_.start == Start::without_one_space && text.starts_with(' ')) text.erase(0, 1);
  return text;
}

}  // namespace tercet
