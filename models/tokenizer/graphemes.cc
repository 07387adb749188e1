// The rules of Unicode's UAX #29, with the classes that `tokenizers` has rather than utf8proc's older ones.

#include "models/tokenizer/graphemes.h"

#include "models/tokenizer/unicode_tables.h"

namespace tercet {
namespace {

namespace tables = unicode_tables;

constexpr char32_t non_joiner = 0x200c;
constexpr char32_t joiner = 0x200d;

bool joins_hangul(char32_t left, char32_t right) {
  static constexpr CodeRange initials[] = {{0x1100, 0x115f}, {0xa960, 0xa97c}};
  static constexpr CodeRange vowels[] = {
      {0x1160, 0x11a7}, {0xd7b0, 0xd7c6}, {0x16d63, 0x16d63}, {0x16d67, 0x16d6a}};
  static constexpr CodeRange finals[] = {{0x11a8, 0x11ff}, {0xd7cb, 0xd7fb}};
  const auto is_syllable = [](char32_t code) { return code >= 0xac00 && code <= 0xd7a3; };
  if (in_ranges(initials, left))
    return in_ranges(initials, right) || in_ranges(vowels, right) || is_syllable(right);
  const bool ends_in_vowel = in_ranges(vowels, left) || (is_syllable(left) && (left - 0xac00) % 28 == 0);
  if (in_ranges(vowels, right)) return ends_in_vowel;
  return in_ranges(finals, right) && (ends_in_vowel || is_syllable(left) || in_ranges(finals, left));
}

/// Whether `next` goes on with the emoji or the conjunct that `cluster` ends in.
bool continues_sequence(TextView cluster, char32_t next) {
  const bool emoji = cluster.back().code == joiner && in_ranges(tables::pictographs, next);
  if (!emoji && !in_ranges(tables::consonants, next)) return false;
  bool linked = false;
  for (std::size_t at = cluster.size() - (emoji ? 1 : 0); at-- > 0;) {
    const char32_t code = cluster[at].code;
    if (!in_ranges(tables::cluster_marks, code))
      return emoji ? in_ranges(tables::pictographs, code) : linked && in_ranges(tables::consonants, code);
    if (in_ranges(tables::spacing_marks, code) && (emoji || code != joiner)) return false;
    if (!emoji && code == non_joiner) return false;
    linked = linked || in_ranges(tables::linkers, code);
  }
  return false;
}

bool continues(TextView cluster, char32_t next) {
  const char32_t last = cluster.back().code;
  if (last < 0x80 && next < 0x80) return last == U'\r' && next == U'\n';
  if (in_ranges(tables::cluster_controls, last) || in_ranges(tables::cluster_controls, next)) return false;
  return in_ranges(tables::cluster_marks, next) || joins_next(last) || joins_hangul(last, next) ||
         continues_sequence(cluster, next);
}

}  // namespace

std::size_t cluster_length(TextView text) {
  std::size_t length = 1;
  while (length < text.size() && continues(text.first(length), text[length].code)) ++length;
  return length;
}

bool joins_next(char32_t code) {
  return in_ranges(tables::cluster_prefixes, code);
}

}  // namespace tercet
