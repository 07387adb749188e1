#include "models/tokenizer/added_tokens.h"

#include <algorithm>

#include "core/error.h"

namespace tercet {
namespace {

/// Bounds the search at each position of a text.
constexpr std::size_t max_token_length = 1024;

bool inside_word(TextView text, std::size_t begin, std::size_t end) {
  return (begin > 0 && is_word_character(text[begin - 1].code)) ||
         (end < text.size() && is_word_character(text[end].code));
}

}  // namespace

void AddedTokens::add(TextView spelling, const AddedToken& token) {
  if (spelling.size() > max_token_length) {
    fail(ErrorKind::bad_input, "the tokenizer's added token ", token.id, " has ", spelling.size(),
         " characters; the limit is ", max_token_length, ".");
  }
  std::size_t node = 0;
  for (const Character& character : spelling) {
    node = trie_[node].children.try_emplace(character.code, trie_.size()).first->second;
    if (node == trie_.size()) trie_.emplace_back();
  }
  if (trie_[node].token) return;
  trie_[node].token = tokens_.size();
  tokens_.push_back(token);
}

AddedTokens::Match AddedTokens::longest_at(TextView text, std::size_t begin) const {
  Match match;
  const Node* node = trie_.data();
  for (std::size_t at = begin; at < text.size(); ++at) {
    const auto child = node->children.find(text[at].code);
    if (child == node->children.end()) break;
    node = &trie_[child->second];
    if (const std::optional<std::size_t> token = node->token) match = {&tokens_[*token], at + 1};
  }
  return match;
}

std::vector<Segment> AddedTokens::split(TextView text, const Counts& counts) const {
  std::vector<Segment> segments;
  std::size_t done = 0;
  for (std::size_t at = 0; at < text.size();) {
    auto [token, end] = longest_at(text, at);
    std::size_t begin = at;
    at = std::max(end, at + 1);
    if (token == nullptr || !counts(*token, text.subspan(begin, end - begin))) continue;
    if (token->single_word && inside_word(text, begin, end)) continue;
    while (token->strip_left && begin > done && is_white_space(text[begin - 1].code)) --begin;
    while (token->strip_right && end < text.size() && is_white_space(text[end].code)) ++end;
    if (begin > done) segments.push_back({text.subspan(done, begin - done)});
    segments.push_back({text.subspan(begin, end - begin), token->id});
    at = done = end;
  }
  if (done < text.size()) segments.push_back({text.subspan(done)});
  return segments;
}

}  // namespace tercet
