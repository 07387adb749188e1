#include "models/tokenizer/chat_markers.h"

#include <algorithm>

#include "core/error.h"
#include "models/tokenizer/spellings.h"
#include "models/tokenizer/unicode.h"

namespace tercet {
namespace {

using Codes = std::u32string;
using CodesView = std::u32string_view;
using jinja::Char;
using jinja::is_space;

constexpr std::size_t kLongestMarker = 64;
constexpr std::size_t kMostMarkers = 256;
constexpr std::size_t kLinesOfMarkers = 3;  ///< At each end of what stands between two messages.
constexpr char32_t kToken = 0x110000;       ///< Stands for an added token. It is no character.

Codes to_codes(std::string_view utf8) {
  Codes codes;
  for (const Character& character : decode_utf8(utf8, "the chat template")) codes += character.code;
  return codes;
}

Codes to_codes(jinja::View text) {
  Codes codes;
  for (const Char& character : text) codes += character.code;
  return codes;
}

std::string to_utf8(CodesView codes) {
  std::string utf8;
  for (const char32_t code : codes) append_utf8(utf8, code);
  return utf8;
}

std::vector<Char> to_text(CodesView codes) {
  std::vector<Char> text;
  for (const char32_t code : codes) text.push_back({code});
  return text;
}

CodesView trimmed(CodesView text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

bool is_symbol(char32_t code) {
  return !is_word_character(code) && !is_space(code);
}

/// Unlike a word, a run of spaces or a row of dashes, which any text may have.
bool looks_like_marker(CodesView text) {
  return std::ranges::any_of(text, is_word_character) && std::ranges::any_of(text, is_symbol);
}

/// The source of the first character that is no space and not the template's, or 0.
std::uint32_t given_by(jinja::View text) {
  const auto found =
      std::ranges::find_if(text, [](Char each) { return each.origin.source != 0 && !is_space(each.code); });
  return found == text.end() ? 0 : found->origin.source;
}

/// Such as [INST], <<SYS>> and <|user|>.
std::vector<Codes> bracketed(CodesView text) {
  std::vector<Codes> found;
  for (std::size_t at = 0; (at = text.find_first_of(U"<[", at)) != text.npos; ++at) {
    const CodesView rest = text.substr(at, kLongestMarker);
    const char32_t closing = rest[0] == U'<' ? U'>' : U']';
    const CodesView marker = rest.substr(0, rest.find_first_not_of(closing, rest.find(closing)));
    const auto interrupts = [](char32_t code) { return code == kToken || is_space(code); };
    if (marker.back() != closing || std::ranges::any_of(marker, interrupts) || !looks_like_marker(marker))
      continue;
    found.emplace_back(marker);
    at += marker.size() - 1;
  }
  return found;
}

/// What a rendering has before, between and after the texts of messages.
struct Gap {
  Codes text;  ///< After a message it starts with kAfterText.
  const ChatSource* before = nullptr;
  const ChatSource* after = nullptr;
};

std::vector<Gap> gaps_of(const ChatRendering& rendering) {
  std::vector<Gap> gaps(1);
  for (const ChatRun& run : rendering.runs()) {
    if (const ChatSource& source = rendering.sources()[run.source]; source.is_content) {
      gaps.back().after = &source;
      gaps.push_back({.text = {kAfterText}, .before = &source});
    } else {
      gaps.back().text += to_codes(run.text);
    }
  }
  return gaps;
}

}  // namespace

std::vector<Token> ChatMarkers::tokenize(const std::string& text) const {
  std::vector<Token> tokens = tokenizer_->encode(text);
  std::erase_if(tokens, [](const Token& token) { return token.word < 0; });
  return tokens;
}

/// False too for a token that plain text can form, which is then no safer than plain text.
bool ChatMarkers::is_added(CodesView spelling) const {
  const auto ids = [&](bool markup) {
    return tokenizer_->encode_parts(std::array{TextPart{to_utf8(spelling), markup}});
  };
  return ids(true) != ids(false);
}

std::vector<Token> ChatMarkers::marker_tokens(const Codes& text) const {
  const auto spellings = tokenizer_->spellings();
  std::vector<Token> tokens = tokenize(to_utf8(text));
  std::erase_if(tokens, [&](const Token& token) {
    const CodesView spelling = CodesView(text).substr(token.start, token.end - token.start);
    return (spellings->has(token.id) && !looks_like_marker(spelling)) || !is_added(spelling);
  });
  return tokens;
}

std::optional<std::int32_t> ChatMarkers::learn_tokens(const std::string& text) {
  const std::vector<Token> tokens = marker_tokens(to_codes(text));
  for (const Token& token : tokens) tokens_.insert(token.id);
  return tokens.empty() ? std::nullopt : std::optional(tokens.front().id);
}

/// With kToken for each added token, and for each tag that stays within a turn.
Codes ChatMarkers::without_tokens(const Codes& text) const {
  Codes rest = text;
  const auto blank = [&](std::size_t at, std::size_t size) { std::fill_n(rest.begin() + at, size, kToken); };
  for (const Token& token : marker_tokens(text)) blank(token.start, token.end - token.start);
  for (const std::string_view name : kAssistantTags) {
    const Codes tag = to_codes(name);
    for (std::size_t at = 0; (at = rest.find(tag, at)) != rest.npos;) blank(at, tag.size());
  }
  return rest;
}

std::optional<std::int32_t> ChatMarkers::learn(const ChatRendering& rendering, bool only_results) {
  std::optional<std::int32_t> end_of_turn;
  const std::vector<Gap> gaps = gaps_of(rendering);
  // Where tokens set all turns apart, a heading before the first message is only a heading.
  const bool has_plain_turns = std::ranges::any_of(gaps, [&](const Gap& gap) {
    return gap.before != nullptr && gap.after != nullptr && marker_tokens(gap.text).empty();
  });
  for (const Gap& gap : gaps) {
    const std::optional<std::int32_t> first = learn_tokens(to_utf8(gap.text));
    if (gap.before != nullptr && gap.before->message == 2) end_of_turn = first;

    const Codes plain = without_tokens(gap.text).substr(gap.before != nullptr ? 1 : 0);
    if (!only_results) {
      for (Codes& marker : bracketed(plain)) add({std::move(marker)});
      if (gap.before != nullptr) learn_lines(plain);
      if (gap.before == nullptr && has_plain_turns) learn_labels(plain, /*first_too=*/true);
      continue;
    }
    // Further off are the tags of calls and of the list of tools, which an ordinary text may well have.
    const std::vector<Codes> opening = bracketed(CodesView(plain).substr(plain.rfind(kToken) + 1));
    const std::vector<Codes> closing = bracketed(CodesView(plain).substr(0, plain.find(kToken)));
    if (gap.after != nullptr && gap.after->is_result && !opening.empty()) add({opening.back()});
    if (gap.after != nullptr && gap.after->is_result && !first) learn_labels(plain, /*first_too=*/false);
    if (gap.before != nullptr && gap.before->is_result && !closing.empty()) add({closing.front()});
  }
  return end_of_turn;
}

/// For a gap that may hold a whole system message or a call. Its last line counts, and its first if that is
/// no sentence.
void ChatMarkers::learn_labels(const Codes& gap, bool first_too) {
  const std::size_t last = gap.find_last_not_of(U" \n");
  if (last == gap.npos) return;
  learn_lines(U'\n' + gap.substr(gap.rfind(U'\n', last) + 1));
  const std::size_t start = gap.find_first_not_of(Codes{U' ', U'\n', kToken});
  if (!first_too || start == gap.npos) return;
  const Codes line = gap.substr(start, gap.find(U'\n', start) - start);
  if (is_symbol(line.front()) || trimmed(line).ends_with(U':')) learn_lines(U'\n' + line + U'\n');
}

/// Such as "### User:".
void ChatMarkers::learn_lines(const Codes& gap) {
  const bool has_token = gap.find(kToken) != gap.npos;
  const Codes breaks = {U'\n', kToken};
  std::vector<Plain> lines;
  for (std::size_t begin = 0, end = 0; begin < gap.size(); begin = end + 1) {
    end = std::min(gap.find_first_of(breaks, begin), gap.size());
    const CodesView line = trimmed(CodesView(gap).substr(begin, end - begin));
    if (line.empty()) continue;
    const bool is_marked = looks_like_marker(line);
    const bool starts_line = begin > 0 && line.data() == gap.data() + begin;
    const bool ends_line = end < gap.size() && line.data() + line.size() == gap.data() + end;
    // A bare word or a row of dashes is a marker only at the start of a line, and with no token to go with
    // it.
    if (!is_marked && (has_token || !starts_line || line.size() < 3)) continue;
    lines.push_back({Codes(line.substr(0, kLongestMarker)),
                     starts_line && !(is_marked && is_symbol(line.front())),
                     ends_line && !is_marked && line.size() <= kLongestMarker});
  }
  for (std::size_t at = 0; at < lines.size(); ++at) {
    if (at < kLinesOfMarkers || at + kLinesOfMarkers >= lines.size()) add(std::move(lines[at]));
  }
}

void ChatMarkers::add(Plain marker) {
  plain_.insert(std::move(marker));
  if (plain_.size() > kMostMarkers) {
    fail(ErrorKind::bad_input, "the model's chat template has more than ", kMostMarkers,
         " markers that are plain text, which is the limit. Lay the prompt out yourself and use `generate`.");
  }
}

std::vector<std::int32_t> ChatMarkers::encode(jinja::View text) const {
  const auto spellings = tokenizer_->spellings();
  std::vector<std::int32_t> ids;
  std::vector<TextPart> parts;
  std::size_t done = 0;
  std::ptrdiff_t own_markers = 0;
  for (const Token& token : tokenize(jinja::to_utf8(text))) {
    ids.push_back(token.id);
    if (spellings->has(token.id) && !tokens_.contains(token.id)) continue;
    const jinja::View spelling = text.subspan(token.start, token.end - token.start);
    if (given_by(spelling) == 0) {
      own_markers += tokens_.contains(token.id) ? 1 : 0;
    } else if (token.start >= done) {
      parts.push_back({jinja::to_utf8(text.subspan(done, token.start - done)), true});
      parts.push_back({jinja::to_utf8(spelling)});
      done = token.end;
    }
  }
  if (parts.empty()) return ids;
  parts.push_back({jinja::to_utf8(text.subspan(done)), true});
  ids = tokenizer_->encode_parts(parts);
  if (std::ranges::count_if(ids, [&](std::int32_t id) { return tokens_.contains(id); }) > own_markers) {
    fail(ErrorKind::bad_input,
         "a message has one of the chat template's markers, which this tokenizer cannot keep as plain text. "
         "Remove it from the message.");
  }
  return ids;
}

/// What the model is given, after the tokenizer has normalised the text and dropped what it does not know.
std::vector<Char> ChatMarkers::as_read(jinja::View text) const {
  const auto spellings = tokenizer_->spellings();
  std::vector<Char> read;
  for (const Token& token : tokenize(jinja::to_utf8(text))) {
    const jinja::View spelling = text.subspan(token.start, token.end - token.start);
    const bool is_mixed = std::ranges::any_of(
        spelling, [](Char each) { return each.origin.source == 0 && !is_space(each.code); });
    const jinja::Origin origin = {is_mixed ? 0 : given_by(spelling)};
    if (!spellings->has(token.id)) {
      read.push_back({kToken});
      continue;
    }
    for (const unsigned char byte : spellings->spell(token.id, false)) read.push_back({byte, origin});
  }
  return read;
}

void ChatMarkers::refuse_plain_markers(const ChatRendering& rendering) const {
  if (plain_.empty()) return;
  const auto search = [&](jinja::View text, const auto& spelling_of) {
    const Codes codes = to_codes(text);
    for (const Plain& marker : plain_) {
      const Codes wanted = spelling_of(marker.text);
      if (wanted.empty() || wanted.find(kToken) != wanted.npos) continue;
      for (std::size_t at = 0; (at = codes.find(wanted, at)) != codes.npos; ++at) {
        if (marker.starts_line && at > 0 && codes[at - 1] != U'\n') continue;
        if (marker.ends_line && codes[at + wanted.size()] != U'\n') continue;
        const std::uint32_t source = given_by(text.subspan(at, wanted.size()));
        if (source == 0) continue;
        fail(ErrorKind::bad_input, rendering.sources()[source].place(), " has the chat template's marker \"",
             jinja::own_words(to_text(marker.text)),
             "\", which this model would read as part of another turn. Remove it, or spell it differently.");
      }
    }
  };
  search(rendering.text(), [](const Codes& marker) { return marker; });
  search(as_read(rendering.text()), [&](const Codes& marker) {
    const Codes read = to_codes(as_read(to_text(marker)));
    // What is left of a marker whose characters the tokenizer drops may be in any text.
    return trimmed(read).size() < marker.size() ? Codes() : Codes(trimmed(read));
  });
}

std::vector<std::string> ChatMarkers::stop_strings() const {
  std::vector<std::string> stops;
  stops.reserve(plain_.size());
  for (const Plain& marker : plain_)
    stops.push_back((marker.starts_line ? "\n" : "") + to_utf8(marker.text) + (marker.ends_line ? "\n" : ""));
  return stops;
}

}  // namespace tercet
