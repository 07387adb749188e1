#include "client/encode/text_prompt.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/text.h"

namespace tercet {
namespace {

constexpr std::ptrdiff_t kMostTokensAtJoin = 8;

TextPrompt first_known(const ModelCard& card, const Tokenizer& tokenizer,
                       std::initializer_list<const char*> names) {
  for (const char* name : names) {
    if (card.prompts.texts.contains(name)) return named_prompt(card, tokenizer, name);
  }
  return {};
}

}  // namespace

std::string TextPrompt::before(std::string_view record, const Tokenizer& tokenizer) const {
  if (text.empty()) return std::string(record);
  std::string joined = text + std::string(record);
  if (std::abs(std::ssize(tokenizer.encode(joined)) - std::ssize(tokenizer.encode(record)) - tokens) >
      kMostTokensAtJoin) {
    fail(ErrorKind::bad_input,
         "the model's tokenizer reads its prompt differently before this text, so the text's length would "
         "show the parties its first word. Ask the owner for a prompt that ends in a space.");
  }
  return joined;
}

void TextPrompt::mark(std::span<Token> record) const {
  const std::size_t characters = std::ranges::count_if(text, starts_character);
  auto token = std::ranges::find_if(record, [](const Token& each) { return each.word >= 0; });
  for (; token != record.end() && token->word >= 0 && token->start < characters && token->end <= characters;
       ++token)
    token->word = -1;
}

TextPrompt named_prompt(const ModelCard& card, const Tokenizer& tokenizer,
                        const std::optional<std::string>& name) {
  const auto& [texts, usual, pooled] = card.prompts;
  const auto found = texts.find(name.value_or(usual));
  if (found == texts.end()) {
    // As in sentence-transformers, every model has these two, if only empty.
    std::set<std::string> names = {"document", "query"};
    if (!name || names.contains(*name)) return {};
    for (const auto& [each, text] : texts) names.insert(each);
    fail(ErrorKind::bad_input, "the model has no prompt named \"", *name, "\" (it has: ", comma_list(names),
         ")");
  }
  const std::string& text = found->second;
  if (text.empty()) return {};
  const std::vector<Token> alone = tokenizer.encode(text);
  const bool has_end_token = !alone.empty() && alone.back().word < 0;
  return {.text = text,
          .pooled_from = pooled ? 0 : static_cast<int>(alone.size()) - (has_end_token ? 1 : 0),
          .tokens = std::ssize(alone) - std::ssize(tokenizer.encode(""))};
}

TextPrompt query_prompt(const ModelCard& card, const Tokenizer& tokenizer) {
  return first_known(card, tokenizer, {"query"});
}

TextPrompt document_prompt(const ModelCard& card, const Tokenizer& tokenizer) {
  return first_known(card, tokenizer, {"document", "passage", "corpus"});
}

}  // namespace tercet
