#pragma once

#include <string>

namespace tercet {

/// Which side of a separator the break between two words is on. A break comes before a space or a tab that
/// follows a visible character, and after a line feed that precedes a visible character other than this:
inline constexpr char32_t joins_line_before = U'/';
enum class BreakSide { before, after };

/// What a pattern can do at the breaks beside one separator.
struct PatternReach {
  bool crosses = false;      ///< A match could span a break, or depend on what is beyond one.
  bool always_cuts = false;  ///< The separator is always matched, so unless it `crosses`, every break is cut.
};

/// Follows from the pattern's syntax, so it holds for every text, and errs towards `crosses`. Throws
/// bad_input for a pattern that is malformed, could take very long on a short word, or has syntax whose reach
/// is not known, such as lookbehind.
PatternReach pattern_reach(const std::string& expression, char32_t separator, BreakSide side);

}  // namespace tercet
