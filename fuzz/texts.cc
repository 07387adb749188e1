#include "fuzz/texts.h"

#include "core/error.h"
#include "models/tokenizer/chat_template.h"
#include "models/tokenizer/description.h"
#include "models/tokenizer/text_stream.h"
#include "models/tokenizer/unicode.h"

namespace tercet::fuzz {
namespace {

void encode_and_decode(const Tokenizer& tokenizer, const std::string& text) {
  const std::vector<Token> tokens = tokenizer.encode(text);
  const std::size_t characters = decode_utf8(text, "the text").size();
  for (const Token& token : tokens)
    ensure(token.id >= 0 && token.start <= token.end && token.end <= characters, "a token is out of range");
  const std::size_t limit = 8 + text.size() % 8;
  ensure(
      tokenizer.encode(text, text, {.special = text.size() % 2 == 0, .truncate_to = limit}).size() <= limit,
      "a pair is longer than its limit");

  TextStream stream(tokenizer, {});
  for (const Token& token : tokens) ensure(is_utf8(stream.add(token.id)), "a piece is not UTF-8");
  for (const char byte : text) ensure(is_utf8(stream.add(byte + 128)), "a piece is not UTF-8");
  ensure(is_utf8(stream.finish()), "the last piece is not UTF-8");
}

void converse(const ChatTemplate& chat, const std::string& text) {
  const std::vector<ChatTurn> turns = {{"system", " s"}, {"user", "u"}, {"assistant", "a "}, {"user", text}};
  (void)chat.lay_out(Conversation(std::span(turns).subspan(text.size() % 2)));
  (void)chat.stop_ids();
}

}  // namespace

void tokenize_texts(const TokenizerFiles& files, const Input& input) {
  const Tokenizer tokenizer(files);
  for (const auto& [name, text] : input) {
    if (name != "text") continue;
    encode_and_decode(tokenizer, text);
    if (files.contains(chat_template_file)) converse(ChatTemplate(files, tokenizer), text);
  }
}

Part awkward_text() {
  return {"text", " The cafe\u0301's 1234 ab\t\u00a0\u4e2d\ud55c \U0001f600 \u0130 [SEP]<s><|im_end|>\r\n"};
}

}  // namespace tercet::fuzz
