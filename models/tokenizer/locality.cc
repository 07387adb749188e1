// Follows the breaks between words through each stage of a tokenizer. No stage may reach across a break
// until one has cut the text at all the breaks of that kind.

#include "models/tokenizer/locality.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "core/error.h"
#include "models/tokenizer/bytes.h"
#include "models/tokenizer/graphemes.h"
#include "models/tokenizer/normalizer.h"
#include "models/tokenizer/pattern.h"
#include "models/tokenizer/pattern_reach.h"

namespace tercet {
namespace {

constexpr char32_t space_mark = U'\u2581';

template <class... Parts>
[[noreturn]] void refuse(const Parts&... parts) {
  fail(ErrorKind::bad_input, "the tokenizer is not supported: ", parts...,
       ". The padded length could then show the parties that a text has a certain word. Use another ",
       "tokenizer.");
}

std::string utf8(char32_t code) {
  std::string bytes;
  append_utf8(bytes, code);
  return bytes;
}

/// The start of an owner's text, in quotes and safe for a terminal.
std::string shown(TextView text) {
  std::string result;
  for (const Character& character : text.first(std::min<std::size_t>(text.size(), 40))) {
    const char32_t code = character.code;
    const bool control = code < U' ' || (code >= 0x7f && code < 0xa0);
    result += control ? concat("\\x{", std::hex, std::uint32_t{code}, "}") : utf8(code);
  }
  return '"' + result + '"';
}

std::string shown(char32_t code) {
  return shown(Text{{code}});
}

std::string shown(std::u32string_view codes) {
  Text text;
  for (const char32_t code : codes) text.push_back({code});
  return shown(text);
}

/// The breaks beside one kind of separator.
struct Break {
  char32_t separator;
  BreakSide side;

  bool operator==(const Break&) const = default;
};

constexpr Break line_break = {U'\n', BreakSide::after};
constexpr std::array all_breaks = {Break{U' ', BreakSide::before}, Break{U'\t', BreakSide::before},
                                   line_break};

/// How the stages so far have written the text.
enum class Spelling { plain, space_marks, byte_alphabet };

char32_t spelled(char32_t separator, Spelling spelling) {
  if (spelling == Spelling::byte_alphabet) return byte_alphabet[separator];
  return spelling == Spelling::space_marks && separator == U' ' ? space_mark : separator;
}

/// The inverse, but that a byte of a longer character counts as visible.
char32_t unspelled(char32_t code, Spelling spelling) {
  if (spelling == Spelling::space_marks && code == space_mark) return U' ';
  if (spelling == Spelling::byte_alphabet && code >= byte_alphabet[0] && code <= byte_alphabet[' '])
    return code - byte_alphabet[0];
  return code;
}

bool has_break(TextView text, const Break& kind, Spelling spelling) {
  return std::ranges::adjacent_find(text, [&](const Character& first, const Character& second) {
           const char32_t left = unspelled(first.code, spelling);
           const char32_t right = unspelled(second.code, spelling);
           if (kind.side == BreakSide::before) return !is_white_space(left) && right == kind.separator;
           return left == kind.separator && !is_white_space(right) && right != joins_line_before;
         }) != text.end();
}

class Check {
 public:
  explicit Check(const TokenizerSpec& spec) : spec_(spec) {}

  void run() {
    for (const NormalizerStep& step : spec_.normalizer) follow(step);
    const Spelling normalized = spelling_;
    for (const PreTokenizerStep& step : spec_.pre_tokenizer)
      std::visit([&](const auto& part) { follow(part); }, step);
    if (adds_spaces_) refuse("handle_chinese_chars adds spaces, and no BertPreTokenizer drops them");
    check_added_tokens(normalized);
    std::visit([&](const auto& model) { check(model); }, spec_.word_model);
  }

 private:
  void respell(Spelling spelling, const char* part) {
    if (spelling_ != Spelling::plain && (spelling_ != spelling || spelling == Spelling::byte_alphabet))
      refuse("its ", part, " rewrites what an earlier step has rewritten");
    spelling_ = spelling;
  }

  void add_prefix(const char* part) {
    if (has_split_) refuse("its ", part, " puts a space before each piece of an earlier split");
    if (std::exchange(has_prefix_, true)) refuse("its ", part, " puts a second space before the text");
  }

  void follow(const NormalizerStep& step) {
    if (step.kind == NormalizerStep::clean) {
      respell(Spelling::plain, "clean_text");
      std::erase_if(uncut_, [](const Break& kind) { return kind.separator != U' '; });
    } else if (step.kind == NormalizerStep::space_ideographs) {
      respell(Spelling::plain, "handle_chinese_chars");
      if (std::exchange(adds_spaces_, true)) refuse("its handle_chinese_chars adds spaces a second time");
    } else if (step.kind == NormalizerStep::prepend) {
      if (step.added != U' ' && step.added != space_mark)
        refuse("its Prepend adds ", shown(step.added), ", which stands for no space");
      add_prefix("Prepend");
      prepends_mark_ = step.added == space_mark;
    } else if (step.kind == NormalizerStep::replace) {
      follow_replace(step.removed, step.added);
    } else if (step.kind == NormalizerStep::map) {
      follow(step.rules);
    }
  }

  /// A map can make and remove white space inside a word. Other words are safe from that only if all white
  /// space is dropped.
  void follow(const CharacterMap& rules) {
    if (spec_.normalizer.size() > 1) refuse("its Precompiled is not the only step of its normalizer");
    if (spec_.pre_tokenizer.empty() || !std::holds_alternative<WhitespaceSplitSpec>(spec_.pre_tokenizer[0]))
      refuse("its Precompiled is not followed by WhitespaceSplit");
    has_map_ = true;
    for (const auto& [key, replacement] : rules) check_rule(key, replacement);
  }

  /// A rule replaces a whole grapheme cluster. The only clusters that have a separator beside another
  /// character start with a space, a carriage return, or a character that joins the next.
  static void check_rule(const std::u32string& key, const std::u32string& replacement) {
    const char32_t first = key.front();
    const bool separates = first == U'\t' || first == U'\n' || first == U'\r';
    const bool is_blank = !replacement.empty() && std::ranges::all_of(replacement, is_white_space);
    if (first == U' ' || joins_next(first) || (separates && !is_blank))
      refuse("its Precompiled has a rule for ", shown(key), ", which can join two words");
    std::size_t allowed = 0;
    std::string bytes;
    for (const char32_t code : key) allowed += compatible_size(code);
    for (const char32_t code : replacement) append_utf8(bytes, code);
    if (bytes.size() > allowed)
      refuse("its Precompiled turns ", shown(key), " into ", shown(replacement),
             ", which is longer than NFKC makes it");
  }

  /// A character may become one that is no longer, and that plays the same part at a break.
  void follow_replace(char32_t removed, char32_t added) {
    if (removed == U' ' && added == space_mark) return respell(Spelling::space_marks, "Replace");
    const bool harmless =
        is_white_space(removed)
            ? removed != U'\n' && added == U' ' && spelling_ == Spelling::plain
            : removed != space_mark && added > U' ' && added <= U'~' && added != joins_line_before;
    if (!harmless) refuse("its Replace turns ", shown(removed), " into ", shown(added));
  }

  /// A space may still be put before each piece, since it takes the place of the white space that was
  /// dropped.
  void follow(const WhitespaceSplitSpec& /*spec*/) {
    std::erase_if(uncut_,
                  [&](const Break& kind) { return is_white_space(spelled(kind.separator, spelling_)); });
  }

  void follow(const BertWordsSpec& /*spec*/) {
    has_split_ = true;
    follow(WhitespaceSplitSpec{});
    if (spelling_ == Spelling::plain) adds_spaces_ = false;
  }

  void follow(const SplitSpec& spec) {
    has_split_ = true;
    // In the byte alphabet, a pattern would take a space for a letter.
    if (spelling_ == Spelling::byte_alphabet) require_cuts("Split after ByteLevel");
    for (const Break& kind : all_breaks) {
      const PatternReach reach = pattern_reach(spec.pattern, spelled(kind.separator, spelling_), kind.side);
      if (reach.crosses && std::ranges::count(uncut_, kind) > 0) {
        refuse("the pattern ", shown(decode_utf8(spec.pattern, "a pattern")), " can reach across ",
               shown(kind.separator), " into another word");
      }
      if (reach.always_cuts) std::erase(uncut_, kind);
    }
  }

  void follow(const ByteLevelSpec& spec) {
    if (prepends_mark_) refuse("its ByteLevel makes three bytes of what Prepend adds");
    if (spec.add_prefix_space) add_prefix("ByteLevel");
    if (spec.split && spelling_ == Spelling::plain) follow(SplitSpec{gpt2_pattern});
    respell(Spelling::byte_alphabet, "ByteLevel");
  }

  void follow(const MetaspaceSpec& spec) {
    if (spec.mark != space_mark) refuse("its Metaspace writes a space as ", shown(spec.mark));
    respell(Spelling::space_marks, "Metaspace");
    if (spec.prefix != MetaspaceSpec::Prefix::never) add_prefix("Metaspace");
    if (!spec.split) return;
    has_split_ = true;
    std::erase_if(uncut_, [](const Break& kind) { return kind.separator == U' '; });
  }

  /// These are found before any cut is made. None may depend on how the word before it was read.
  void check_added_tokens(Spelling normalized) const {
    const bool any_strips = std::ranges::any_of(spec_.added_tokens, &AddedToken::strip_right);
    // The spaces that these two add are not the text's.
    std::vector<NormalizerStep> steps = spec_.normalizer;
    const bool prepends = std::ranges::count(steps, NormalizerStep::prepend, &NormalizerStep::kind) > 0;
    std::erase_if(steps, [](const NormalizerStep& step) {
      return step.kind == NormalizerStep::prepend || step.kind == NormalizerStep::space_ideographs;
    });
    const auto is_space = [](const Character& character) { return is_white_space(character.code); };
    for (const AddedToken& token : spec_.added_tokens) {
      Text text = decode_utf8(token.content, "an added token");
      if (token.normalized) {
        text = normalize(text, steps);
        for (Character& character : text) character.code = unspelled(character.code, normalized);
      }
      const auto visible = std::ranges::find_if_not(text, is_space);
      if (std::any_of(visible, text.end(), is_space) || has_break(text, line_break, Spelling::plain))
        refuse("its added token ", shown(text), " can reach into another word");
      const bool spaced = visible != text.begin();
      const bool needs_space = visible != text.end() && (spaced || (token.normalized && prepends));
      if ((spaced && (token.single_word || (token.normalized && has_map_))) || (needs_space && any_strips))
        refuse("whether its added token ", shown(text), " is found depends on the word before");
      if (has_prefix_ && text.size() == 1 && text.front().code < 0x80)
        refuse("its added token ", shown(text), " is one byte, and a space is put after it");
    }
  }

  void check(const WordPieceSpec& /*model*/) const { require_cuts("WordPiece"); }

  /// Its sums of scores are rounded, so one word could break a tie in the next even with no token across
  /// them.
  void check(const UnigramSpec& /*model*/) const { require_cuts("Unigram"); }

  void check(const BpeSpec& model) const {
    if (model.ignore_merges) require_cuts("ignore_merges");
    check(model.fallback, [&](const std::string& token) { return spec_.vocabulary.contains(token); });
    if (uncut_.empty()) return;
    // Merges go by ids, so they join what their texts say only if an id has one text, and stands for it.
    std::unordered_set<std::int32_t> ids;
    for (const auto& [token, id] : spec_.vocabulary) {
      if (!ids.insert(id).second) refuse("two of its tokens have the id ", id);
    }
    const auto stands_in = [&](const std::string& token) {
      return token == model.fallback.unknown || (model.fallback.bytes && from_byte_token(token));
    };
    for (const auto& [left, right] : model.merges) {
      if (stands_in(left) || stands_in(right)) refuse("it merges a byte token or the unknown token");
      check_token(left + right);
    }
  }

  void check(const ScoredBpeSpec& model) const {
    check(model.fallback, [&](const std::string& token) {
      return std::ranges::any_of(model.scores, [&](const auto& entry) { return entry.first == token; });
    });
    for (const auto& [token, score] : model.scores) check_token(token);
  }

  template <class IsToken>
  void check(const FallbackSpec& fallback, const IsToken& is_token) const {
    const auto has_byte = [&](unsigned char byte) {
      return fallback.bytes && spec_.vocabulary.contains(byte_token(byte));
    };
    // Each of these characters stands for one byte of the text.
    std::vector<char32_t> stand_ins;
    if (spelling_ == Spelling::byte_alphabet) stand_ins.assign(byte_alphabet.begin(), byte_alphabet.end());
    if (spelling_ == Spelling::space_marks || prepends_mark_) stand_ins.push_back(space_mark);
    bool all_tokens = true;
    for (const char32_t code : stand_ins) {
      const std::string character = utf8(code);
      if (is_token(character)) continue;
      all_tokens = false;
      if (character.size() > 1 && std::ranges::all_of(character, has_byte))
        refuse("its vocabulary lacks ", shown(code), ", so byte_fallback makes several tokens of one byte");
    }
    if (fallback.unknown || (spelling_ == Spelling::byte_alphabet && all_tokens)) return;
    for (int byte = 0; byte < 256; ++byte) {
      if (!has_byte(byte)) require_cuts("BPE, which drops unknown characters,");
    }
  }

  void check_token(const std::string& token) const {
    if (!is_utf8(token)) return;  // No text has it.
    const Text text = decode_utf8(token, "a token");
    for (const Break& kind : uncut_) {
      if (has_break(text, kind, spelling_)) refuse("its token ", shown(text), " joins two words");
    }
  }

  void require_cuts(const char* part) const {
    if (uncut_.empty()) return;
    refuse("its ", part, " sees several words as one, since no pre-tokenizer always cuts at ",
           shown(uncut_.front().separator));
  }

  const TokenizerSpec& spec_;
  std::vector<Break> uncut_{all_breaks.begin(), all_breaks.end()};
  Spelling spelling_ = Spelling::plain;
  bool has_split_ = false;
  bool has_prefix_ = false;  ///< A space or its mark goes first, and after each added token.
  bool prepends_mark_ = false;
  bool adds_spaces_ = false;
  bool has_map_ = false;
};

}  // namespace

TokenizerSpec require_locality(TokenizerSpec spec) {
  Check(spec).run();
  return spec;
}

}  // namespace tercet
