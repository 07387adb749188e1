#pragma once

// Python's strings, with the origin of each character.

#include <cstdint>
#include <optional>
#include <span>

#include "models/jinja/budget.h"

namespace tercet::jinja {

/// What has been done to a character. Any two changes make `other`.
enum class Change : std::uint8_t { none, json, repr, other };

/// Where a character or a number came from. No template can see or set it.
struct Origin {
  std::uint32_t source : 23 = 0;  ///< 0 for the template, else as the caller numbered its values.
  bool is_extra : 1 = false;      ///< A change added it, such as the backslash of an escape.
  Change change = Change::none;

  [[nodiscard]] Origin after(Change next, bool adds = false) const {
    return {source, is_extra || adds, change == Change::none ? next : Change::other};
  }
};

struct Char {
  char32_t code = 0;
  Origin origin{};

  bool operator==(const Char& other) const { return code == other.code; }
};

using Text = Vector<Char>;
using View = std::span<const Char>;

inline constexpr std::size_t kNowhere = SIZE_MAX;

/// `utf8` must be well formed.
Text make_text(Budget& budget, std::string_view utf8, Origin origin = {});
Text make_text(Budget& budget, View text);
void append(Text& text, std::string_view utf8, Origin origin = {});
void append(Text& text, View more);

/// Appends `spelling`, which is ASCII, in place of `character`.
void append_escape(Text& text, Char character, std::string_view spelling, Change change);

std::string to_utf8(View text);
bool equals(View text, std::string_view ascii);

/// For an error: the start of `text`, on one line, and without what the template's caller gave it.
std::string own_words(View text);

/// As Python's str.isspace() and str.isprintable().
bool is_space(char32_t code);
bool is_printable(char32_t code);

std::size_t find(Budget& budget, View text, View wanted, std::size_t from = 0);

enum class Ends { left, right, both };

/// Without `characters`, strips white space.
View strip(Budget& budget, View text, Ends ends, std::optional<View> characters = std::nullopt);

/// At most `most` times, unless that is negative. Without a separator, at runs of white space.
Vector<View> split(Budget& budget, View text, std::optional<View> separator, std::int64_t most);
Vector<View> split_lines(Budget& budget, View text);

/// Replacing one punctuation mark or control by a few characters is an escape, and keeps its origin.
Text replace(Budget& budget, View text, View old, View with, std::int64_t most);

enum class Case { lower, upper, capitalized };
Text change_case(Budget& budget, View text, Case wanted);

Text escape_html(Budget& budget, View text);

}  // namespace tercet::jinja
