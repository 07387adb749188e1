#include "models/tokenizer/chat_comparison.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "models/jinja/printing.h"
#include "models/tokenizer/unicode.h"

namespace tercet {
namespace {

using jinja::Change;

constexpr std::size_t kMostCopies = 4;

/// A word can have more tokens beside other text than on its own.
constexpr std::size_t kTokensAtSeams = 2;
constexpr std::size_t kLongestWord = 32;

/// Around each text of an outline. No UTF-8 has it.
constexpr char kTextMark = '\xff';

constexpr std::array kChanges = {Change::none, Change::json, Change::repr, Change::other};

/// How often a rendering has a source, by what was done to it. A part counts as a whole.
using Copies = std::array<std::size_t, kChanges.size()>;

std::vector<Copies> count_copies(const ChatRendering& rendering) {
  std::vector<Copies> all(rendering.sources().size());
  for (const jinja::Char& character : rendering.text()) {
    const jinja::Origin origin = character.origin;
    if (!origin.is_extra) ++all[origin.source][static_cast<std::size_t>(origin.change)];
  }
  for (std::size_t source = 0; source < all.size(); ++source) {
    const std::size_t whole = rendering.sources()[source].characters;
    for (std::size_t& count : all[source]) count = whole == 0 ? 0 : (count + whole - 1) / whole;
  }
  return all;
}

std::size_t total(const Copies& copies) {
  return std::accumulate(copies.begin(), copies.end(), std::size_t{0});
}

/// Adds the copies of a message's reasoning under its other names to the first. Returns the sources that
/// remain.
std::vector<std::size_t> merge_aliases(const std::vector<ChatSource>& sources, std::vector<Copies>& copies) {
  std::vector<std::size_t> distinct;
  std::map<std::pair<std::size_t, std::string_view>, std::size_t> firsts;
  for (std::size_t index = 1; index < sources.size(); ++index) {
    const ChatSource& source = sources[index];
    const std::size_t first =
        source.is_reasoning ? firsts.try_emplace({source.message, source.text}, index).first->second : index;
    if (first == index) {
      distinct.push_back(index);
    } else {
      std::ranges::transform(copies[first], copies[index], copies[first].begin(), std::plus());
    }
  }
  return distinct;
}

/// What the first word gains with no space before it: the template may trim one, and a tokenizer may add one
/// only at the start of a text.
std::size_t tokens_without_space(const jinja::Text& text, const ChatMarkers& markers) {
  const auto word = std::ranges::find_if_not(text, jinja::is_space, &jinja::Char::code);
  const auto end = word + std::min<std::ptrdiff_t>(kLongestWord, text.end() - word);
  std::vector<jinja::Char> joined = {{kAfterText}};
  const std::size_t apart = markers.encode(joined).size() + markers.encode({text.begin(), end}).size();
  joined.insert(joined.end(), word, end);
  return std::max(markers.encode(joined).size(), apart) - apart;
}

std::size_t tokens_after(Change change, const std::string& utf8, const ChatMarkers& markers) {
  jinja::Budget unlimited(SIZE_MAX, SIZE_MAX / 2);
  const jinja::Text text = jinja::make_text(unlimited, utf8, {.source = 1});
  if (change == Change::other) {
    // A token for each byte of the longest escapes: &quot; or \u00e9, and two of those for an emoji.
    return std::accumulate(text.begin(), text.end(), std::size_t{0}, [](std::size_t sum, jinja::Char each) {
      const bool is_plain = each.code < 0x80 && (each.code == U' ' || is_word_character(each.code));
      return sum + (is_plain ? 1 : each.code < 0x10000 ? 6 : 12);
    });
  }
  jinja::Text changed(unlimited);
  if (change == Change::json) print_json(changed, text, {});
  if (change == Change::repr) print_repr(changed, text);
  return markers.encode(change == Change::none ? text : changed).size() + tokens_without_space(text, markers);
}

std::u32string added_text(const ChatRendering& rendering) {
  std::u32string words;
  for (const jinja::Char& character : rendering.text()) {
    if (character.origin.source == 0) words += character.code;
  }
  // Templates sort parameters and calls by name, and placeholders have another order.
  if (rendering.has_names()) std::ranges::sort(words);
  return words;
}

}  // namespace

std::size_t count_tokens(const ChatRendering& placeholders, const ChatMarkers& markers) {
  std::size_t count = 0;
  std::map<std::string, std::size_t> gaps;  // Most come again with each turn.
  for (const ChatRun& run : placeholders.runs()) {
    if (run.source != 0) {
      count += kTokensAtSeams;
      continue;
    }
    std::vector<jinja::Char> text(run.text.begin(), run.text.end());
    if (run.text.data() != placeholders.text().data()) text.insert(text.begin(), {kAfterText});
    const auto [gap, is_new] = gaps.try_emplace(jinja::to_utf8(text));
    if (is_new) gap->second = markers.encode(text).size();
    count += gap->second;
  }

  const std::vector<ChatSource>& sources = placeholders.sources();
  std::vector<Copies> all = count_copies(placeholders);
  const std::size_t messages = std::ranges::max(sources, {}, &ChatSource::message).message;
  const std::vector<std::size_t> distinct = merge_aliases(sources, all);
  for (const std::size_t index : distinct) {
    const ChatSource& source = sources[index];
    Copies& copies = all[index];
    // A tool's name may come again with each of its results.
    if (total(copies) > kMostCopies + (source.is_name ? messages : 0)) {
      fail(ErrorKind::bad_input, "the model's chat template writes ", source.place(), " more than ",
           kMostCopies,
           " times, which would show the parties its exact length. Lay the prompt out yourself and use "
           "`generate`.");
    }
    if (total(copies) == 0) copies[0] = 1;
    for (std::size_t change = 0; change < copies.size(); ++change) {
      if (copies[change] > 0) count += copies[change] * tokens_after(kChanges[change], source.text, markers);
    }
  }
  return count;
}

void compare_renderings(const ChatRendering& real, const ChatRendering& placeholders) {
  const std::vector<Copies> allowed = count_copies(placeholders);
  const std::vector<Copies> found = count_copies(real);
  if (added_text(real) != added_text(placeholders)) refuse_dependence("it adds other text");
  for (std::size_t source = 1; source < found.size(); ++source) {
    const Copies most = total(allowed[source]) == 0 ? Copies{1} : allowed[source];
    if (!std::ranges::equal(found[source], most, std::less_equal()))
      refuse_dependence("it repeats or changes " + real.sources()[source].place());
  }
}

std::string outline_of(const ChatRendering& placeholders) {
  std::string outline;
  for (const ChatRun& run : placeholders.runs()) {
    const ChatSource& source = placeholders.sources()[run.source];
    outline += run.source == 0
                   ? jinja::to_utf8(run.text)
                   : concat(kTextMark, source.message, ' ', run.text.size(), ' ', source.text, kTextMark);
  }
  return outline;
}

std::optional<std::size_t> rewritten_end(std::string_view earlier, std::string_view later) {
  const std::string_view end(std::ranges::mismatch(earlier, later).in1, earlier.end());
  return end.find(kTextMark) == end.npos ? std::optional(end.size()) : std::nullopt;
}

void refuse_dependence(const std::string& how) {
  fail(ErrorKind::bad_input, "what the model's chat template does depends on what a message says (", how,
       "), so it could show that to the parties. Use another model, or lay the prompt out yourself and use "
       "`generate`.");
}

}  // namespace tercet
