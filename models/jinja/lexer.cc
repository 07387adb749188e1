#include "models/jinja/lexer.h"

#include <algorithm>

#include "models/jinja/text.h"
#include "models/tokenizer/unicode.h"

namespace tercet::jinja {
namespace {

using Kind = Lexeme::Kind;
using Codes = std::u32string_view;

bool is_digit(char32_t code) {
  return code >= U'0' && code <= U'9';
}

bool is_name_part(char32_t code) {
  return code < 0x80 && is_word_character(code);
}

/// With one kind of line ending, and none at the end.
std::u32string normalized(std::string_view source) {
  if (source.starts_with("\xef\xbb\xbf")) source.remove_prefix(3);
  std::u32string codes;
  char32_t last = 0;
  for (const Character& character : decode_utf8(source, "it")) {
    if (character.code != U'\n' || last != U'\r') codes += character.code == U'\r' ? U'\n' : character.code;
    last = character.code;
  }
  if (codes.ends_with(U'\n')) codes.pop_back();
  return codes;
}

class Lexer {
 public:
  Lexer(std::string_view source, int& line) : source_(normalized(source)), line_(line) {}

  std::vector<Lexeme> run() {
    while (at_ < source_.size()) {
      std::size_t tag = source_.find(U'{', at_);
      while (tag != kNowhere && Codes(U"{%#").find(peek(tag + 1)) == kNowhere)
        tag = source_.find(U'{', tag + 1);
      if (tag == kNowhere) {
        add(Kind::data, source_.size());
      } else {
        read_data(tag);
        read_tag();
      }
    }
    add(Kind::end, at_);
    return std::move(lexemes_);
  }

 private:
  [[nodiscard]] char32_t peek(std::size_t at) const { return at < source_.size() ? source_[at] : 0; }
  [[nodiscard]] bool has(std::size_t at, Codes word) const {
    return Codes(source_).substr(at).starts_with(word);
  }

  [[nodiscard]] std::size_t past(std::size_t at, bool (*belongs)(char32_t)) const {
    while (at < source_.size() && belongs(source_[at])) ++at;
    return at;
  }

  /// Past the two characters that open a tag, and any sign after them.
  [[nodiscard]] std::size_t past_opening(std::size_t tag) const {
    return tag + (peek(tag + 2) == U'-' || peek(tag + 2) == U'+' ? 3 : 2);
  }

  /// Past `word` and the white space around it, if that is what the block at `tag` starts with.
  [[nodiscard]] std::size_t past_keyword(std::size_t tag, Codes word) const {
    const std::size_t begin = past(past_opening(tag), is_space);
    return has(begin, word) ? past(begin + word.size(), is_space) : kNowhere;
  }

  /// Past the end of a tag and the white space that it takes, if one is at `at`.
  [[nodiscard]] std::size_t past_closing(std::size_t at, Codes closing) const {
    if (peek(at) == U'-' && has(at + 1, closing)) return past(at + 3, is_space);
    const bool is_output = closing == U"}}";
    if (peek(at) == U'+' && !is_output && has(at + 1, closing)) return at + 3;
    if (at >= source_.size() || !has(at, closing)) return kNowhere;
    return at + (!is_output && peek(at + 2) == U'\n' ? 3 : 2);
  }

  void move_to(std::size_t end) {
    line_ += static_cast<int>(std::count(source_.begin() + at_, source_.begin() + end, U'\n'));
    at_ = end;
  }

  void add(Kind kind, std::size_t end) {
    std::string text;
    for (std::size_t at = at_; at < end; ++at) append_utf8(text, source_[at]);
    if (kind == Kind::integer || kind == Kind::real) std::erase(text, '_');
    if (kind != Kind::data || !text.empty()) lexemes_.push_back({kind, std::move(text), line_});
    move_to(end);
  }

  void read_data(std::size_t tag) {
    std::size_t end = tag;
    const char32_t sign = peek(tag + 2);
    if (sign == U'-') {
      while (end > at_ && is_space(source_[end - 1])) --end;
    } else if (sign != U'+' && peek(tag + 1) != U'{') {
      while (end > at_ && source_[end - 1] != U'\n' && is_space(source_[end - 1])) --end;
      if (end > 0 && source_[end - 1] != U'\n') end = tag;
    }
    add(Kind::data, end);
    move_to(tag);
  }

  void read_tag() {
    const char32_t kind = peek(at_ + 1);
    if (kind == U'#') return skip_comment();
    if (kind == U'%' && read_raw()) return;
    add(kind == U'%' ? Kind::open_block : Kind::open_output, past_opening(at_));
    for (int braces = 0;;) {
      move_to(past(at_, is_space));
      if (at_ == source_.size()) refuse("a tag is not closed");
      const std::size_t end = braces > 0 ? kNowhere : past_closing(at_, kind == U'%' ? U"%}" : U"}}");
      if (end != kNowhere) return add(Kind::close, end);
      braces += peek(at_) == U'{' ? 1 : peek(at_) == U'}' ? -1 : 0;
      read_word();
    }
  }

  void skip_comment() {
    for (std::size_t at = past_opening(at_); at < source_.size(); ++at) {
      if (const std::size_t end = past_closing(at, U"#}"); end != kNowhere) return move_to(end);
    }
    refuse("a comment is not closed");
  }

  bool read_raw() {
    const std::size_t closing = past_keyword(at_, U"raw");
    if (peek(closing) == U'+' || past_closing(closing, U"%}") == kNowhere) return false;
    move_to(peek(closing) == U'-' ? past_closing(closing, U"%}") : closing + 2);
    for (std::size_t tag = at_; (tag = source_.find(U"{%", tag)) != kNowhere; ++tag) {
      if (const std::size_t end = past_closing(past_keyword(tag, U"endraw"), U"%}"); end != kNowhere) {
        read_data(tag);
        move_to(end);
        return true;
      }
    }
    refuse("`raw` is not closed");
  }

  void read_word() {
    const char32_t first = peek(at_);
    if (is_digit(first)) return read_number();
    if (is_name_part(first)) return add(Kind::name, past(at_, is_name_part));
    if (first == U'"' || first == U'\'') return read_string();
    for (const Codes symbol : {U"//", U"**", U"==", U"!=", U"<=", U">="}) {
      if (has(at_, symbol)) return add(Kind::symbol, at_ + 2);
    }
    if (Codes(U"+-*/%~[](){}<>=.:|,").find(first) == kNowhere) refuse("a tag has a stray character");
    add(Kind::symbol, at_ + 1);
  }

  void read_number() {
    const auto past_digits = [&](std::size_t at) {
      while (is_digit(peek(at)) || (peek(at) == U'_' && is_digit(peek(at + 1)))) ++at;
      return at;
    };
    const std::size_t whole = past_digits(at_);
    std::size_t end = whole;
    if (source_[at_ - 1] != U'.') {
      if (peek(end) == U'.' && is_digit(peek(end + 1))) end = past_digits(end + 1);
      const std::size_t exponent = end + (peek(end + 1) == U'+' || peek(end + 1) == U'-' ? 2 : 1);
      if ((peek(end) == U'e' || peek(end) == U'E') && is_digit(peek(exponent))) end = past_digits(exponent);
    }
    if (end == whole && peek(at_) == U'0' && is_name_part(peek(at_ + 1)))
      unsupported("an integer that starts with 0");
    add(end == whole ? Kind::integer : Kind::real, end);
  }

  void read_string() {
    std::string text;
    std::size_t at = at_ + 1;
    while (peek(at) != source_[at_]) {
      if (at + 1 >= source_.size()) refuse("a string is not closed");
      if (const char32_t code = source_[at++]; code == U'\\') {
        at = read_escape(at, text);
      } else {
        append_utf8(text, code);
      }
    }
    lexemes_.push_back({Kind::string, std::move(text), line_});
    move_to(at + 1);
  }

  /// `at` is just past the backslash. Returns where the string goes on.
  std::size_t read_escape(std::size_t at, std::string& text) const {
    const char32_t letter = source_[at];
    if (letter == U'\n') return at + 1;
    if (letter == U'N' || letter >= 0x80) unsupported("an escape by name, or of a character outside ASCII,");
    if (const std::size_t simple = Codes(U"\\'\"abfnrtv").find(letter); simple != kNowhere) {
      text += "\\'\"\a\b\f\n\r\t\v"[simple];
      return at + 1;
    }
    char32_t code = 0;
    if (const std::size_t size = Codes(U"xuU").find(letter); size != kNowhere) {
      for (const std::size_t end = ++at + (2 << size); at < end; ++at) {
        const std::size_t digit = Codes(U"0123456789abcdefABCDEF").find(peek(at));
        if (digit == kNowhere) refuse("an escape is cut off");
        code = code * 16 + static_cast<char32_t>(digit < 16 ? digit : digit - 6);
      }
    } else if (letter >= U'0' && letter <= U'7') {
      for (const std::size_t end = at + 3; at < end && peek(at) >= U'0' && peek(at) <= U'7'; ++at)
        code = code * 8 + (peek(at) - U'0');
    } else {
      code = U'\\';
    }
    if (code > 0x10ffff || (code >= 0xd800 && code < 0xe000)) refuse("an escape gives no character");
    append_utf8(text, code);
    return at;
  }

  const std::u32string source_;
  std::size_t at_ = 0;
  int& line_;
  std::vector<Lexeme> lexemes_;
};

}  // namespace

std::vector<Lexeme> lex(std::string_view source, int& line) {
  return Lexer(source, line).run();
}

}  // namespace tercet::jinja
