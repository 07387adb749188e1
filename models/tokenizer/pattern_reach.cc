// Works out which characters a pattern can test one after the other, as in Glushkov's construction, with all
// characters reduced to three kinds.

#include "models/tokenizer/pattern_reach.h"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <string_view>

#include "core/error.h"
#include "core/text.h"
#include "models/tokenizer/pattern.h"

namespace tercet {
namespace {

/// A set of these bits. `looks_back` is no character, but a test of the one before.
using Kinds = unsigned;
constexpr Kinds is_separator = 1;
constexpr Kinds is_visible = 2;
constexpr Kinds starts_line = 4;  ///< Visible, and not `joins_line_before`.
constexpr Kinds looks_back = 8;

/// Backtracking is bounded for words of this length. GPT-4o's pattern has about 9,000 ways.
constexpr int word_length = 16;
constexpr double max_ways = 1 << 17;

/// What is known of a part of a pattern.
struct Part {
  Kinds first = 0;  ///< That it may test first.
  Kinds last = 0;   ///< That it may take last.
  bool may_be_empty = true;
  bool crosses = false;
  double ways = 1;  ///< In which it may match at one place.
};

struct Repeat {
  int least = 1;
  int most = 1;  ///< At most `word_length`.
};

class Reader {
 public:
  Reader(std::string_view expression, char32_t separator, BreakSide side)
      : rest_(expression), separator_(separator), side_(side) {}

  PatternReach read() {
    const Part whole = alternatives(true);
    if ((whole.first & looks_back) != 0) refuse("it may start with \\b, which looks at the word before");
    if (!(whole.ways <= max_ways)) refuse("it could backtrack for very long on one word");
    return {.crosses = whole.crosses || (peeks_ && !takes_all_space_), .always_cuts = always_cuts_};
  }

 private:
  template <class... Parts>
  [[noreturn]] static void refuse(const Parts&... parts) {
    fail(ErrorKind::bad_input, "the tokenizer's pattern is not supported: ", parts...,
         ". Use another tokenizer.");
  }

  [[noreturn]] void refuse_syntax(std::size_t length) const {
    std::string shown(rest_.substr(0, length));
    std::erase_if(shown, [](unsigned char byte) { return byte < ' ' || byte > '~'; });
    refuse("it has \"", shown, "\", so it cannot be shown that a word changes only its own tokens");
  }

  bool take(std::string_view text) {
    if (!rest_.starts_with(text)) return false;
    rest_.remove_prefix(text.size());
    return true;
  }

  [[nodiscard]] bool at_end_of_sequence() const {
    return rest_.empty() || rest_.front() == '|' || rest_.front() == ')';
  }

  [[nodiscard]] bool cross(Kinds last, Kinds next) const {
    if (side_ == BreakSide::before) return (last & is_visible) != 0 && (next & is_separator) != 0;
    return (last & is_separator) != 0 && (next & (starts_line | looks_back)) != 0;
  }

  Part alternatives(bool outermost) {
    Part all = {.may_be_empty = false, .ways = 0};
    do {  // NOLINT(cppcoreguidelines-avoid-do-while)
      if (outermost && lone_class()) continue;
      const Part next = sequence();
      all = {all.first | next.first, all.last | next.last, all.may_be_empty || next.may_be_empty,
             all.crosses || next.crosses, all.ways + next.ways};
    } while (take("|"));
    return all;
  }

  /// Notes an alternative that matches wherever the separator is. Returns whether it took one like
  /// \s+(?!\S), which sees only whether a word follows. Where another alternative takes all white space, that
  /// can only move a cut inside the white space.
  bool lone_class() {
    if (at_end_of_sequence() || std::string_view("($^").find(rest_.front()) != std::string_view::npos ||
        rest_.starts_with("\\b")) {
      return false;
    }
    const std::string_view start = rest_;
    const std::string_view characters = take_class();
    const Repeat count = repeat();
    if (at_end_of_sequence() && count.least <= 1 && count.most >= 1) {
      always_cuts_ = always_cuts_ || (kinds_of(characters) & is_separator) != 0;
      takes_all_space_ = takes_all_space_ || characters == "\\s";
    } else if (characters == "\\s" && take("(?!\\S)") && at_end_of_sequence()) {
      peeks_ = peeks_ || side_ == BreakSide::after;
      return true;
    }
    rest_ = start;
    return false;
  }

  Part sequence() {
    Part all;
    while (!at_end_of_sequence()) {
      const Part item = single();
      const Part next = repeated(item, repeat());
      all = {all.first | (all.may_be_empty ? next.first : 0), next.last | (next.may_be_empty ? all.last : 0),
             all.may_be_empty && next.may_be_empty,
             all.crosses || next.crosses || cross(all.last, next.first), all.ways * next.ways};
    }
    return all;
  }

  [[nodiscard]] Part repeated(Part part, Repeat count) const {
    part.may_be_empty = part.may_be_empty || count.least == 0;
    part.crosses = part.crosses || (count.most > 1 && cross(part.last, part.first));
    double all = 0;
    double power = 1;
    for (int times = 0; times <= count.most; ++times, power *= part.ways) {
      if (times >= std::min(count.least, count.most)) all += power;
    }
    part.ways = all;
    return part;
  }

  Part single() {
    if (take("(?i)")) return {};
    if (take("$")) return {.first = is_separator | starts_line};
    if (take("\\b")) return {.first = looks_back};
    const bool ahead = take("(?=") || take("(?!");
    if (!ahead && !take("(?:") && !take("(?i:")) {
      if (rest_.starts_with("(?") || rest_.starts_with("(*")) refuse_syntax(4);
      if (!take("(")) {
        const Kinds kinds = kinds_of(take_class());
        return {.first = kinds, .last = kinds, .may_be_empty = false};
      }
    }
    Part group = alternatives(false);
    take(")");
    if (ahead) group = {.first = group.first, .crosses = group.crosses, .ways = group.ways};
    return group;
  }

  Repeat repeat() {
    Repeat count;
    if (take("?")) {
      count = {0, 1};
    } else if (take("*")) {
      count = {0, word_length};
    } else if (take("+")) {
      count = {1, word_length};
    } else {
      return rest_.starts_with('{') ? counted() : count;
    }
    if (!take("?")) take("+");
    return count;
  }

  /// A ? or + after the braces is left to be refused, since engines disagree on what it means.
  Repeat counted() {
    const auto number = [&](int& value) {
      const char* end = std::from_chars(rest_.data(), rest_.data() + rest_.size(), value).ptr;
      const bool found = end != rest_.data() && rest_.front() != '-';
      if (found) rest_.remove_prefix(end - rest_.data());
      return found;
    };
    Repeat count;
    take("{");
    if (!number(count.least)) refuse("it has a \"{\" that starts no count");
    count.most = count.least;
    if (take(",") && !number(count.most)) count.most = word_length;
    if (!take("}")) refuse("it has a \"{\" that starts no count");
    count.most = std::min(count.most, word_length);
    return count;
  }

  /// A character, an escape that stands for one, or a list of those in brackets.
  std::string_view take_class() {
    const std::string_view start = rest_;
    if (take("[")) {
      take("^");
      if (rest_.starts_with(']')) refuse_syntax(1);
      while (!take("]")) take_character();
    } else {
      if (std::string_view("^?*+{").find(rest_.front()) != std::string_view::npos) refuse_syntax(1);
      take_character();
    }
    return start.substr(0, start.size() - rest_.size());
  }

  void take_character() {
    ensure(!rest_.empty(), "a pattern that compiled ends too early");
    std::size_t length = 1;
    if (rest_.starts_with("\\p{") || rest_.starts_with("\\P{") || rest_.starts_with("\\x{")) {
      length = rest_.find('}') + 1;
    } else if (rest_.front() == '\\') {
      const auto escaped = static_cast<unsigned char>(rest_.at(1));
      if (std::isalnum(escaped) != 0 &&
          std::string_view("sSdDwWrntf").find(rest_[1]) == std::string_view::npos)
        refuse_syntax(2);
      length = 2;
    }
    while (length < rest_.size() && !starts_character(rest_[length])) ++length;
    rest_.remove_prefix(length);
  }

  /// A class may match something visible unless it plainly lists only white space.
  [[nodiscard]] Kinds kinds_of(std::string_view characters) const {
    Kinds kinds = Pattern(std::string(characters)).matches(separator_) ? is_separator : 0;
    if (characters.starts_with('[')) characters = characters.substr(1, characters.size() - 2);
    for (std::size_t at = 0; at < characters.size(); ++at) {
      const bool escaped = characters[at] == '\\';
      const char next = characters[escaped ? ++at : at];
      if (std::string_view(escaped ? " srntf" : " \r\n\t\f").find(next) != std::string_view::npos) continue;
      kinds |= next == joins_line_before ? is_visible : is_visible | starts_line;
    }
    return kinds;
  }

  std::string_view rest_;
  char32_t separator_;
  BreakSide side_;
  bool always_cuts_ = false;
  bool takes_all_space_ = false;
  bool peeks_ = false;
};

}  // namespace

PatternReach pattern_reach(const std::string& expression, char32_t separator, BreakSide side) {
  // The reader relies on this to refuse what is unbalanced, too long or nested too deeply.
  const Pattern sound(expression);
  return Reader(expression, separator, side).read();
}

}  // namespace tercet
