#include "models/tokenizer/pre_tokenizer.h"

#include "models/tokenizer/bytes.h"
#include "models/tokenizer/pattern.h"
#include "models/tokenizer/unicode_tables.h"

namespace tercet {
namespace {

/// Drops white space, and makes each character of `punctuation` a word.
class SpacedWords final : public PreTokenizer {
 public:
  explicit SpacedWords(std::span<const CodeRange> punctuation = {}) : punctuation_(punctuation) {}

  void split(TextView text, const TakeWord& take) const override {
    std::size_t begin = 0;
    for (std::size_t at = 0; at < text.size(); ++at) {
      const bool punctuation = in_ranges(punctuation_, text[at].code);
      if (!punctuation && !is_white_space(text[at].code)) continue;
      if (begin < at) take(text.subspan(begin, at - begin));
      if (punctuation) take(text.subspan(at, 1));
      begin = at + 1;
    }
    if (begin < text.size()) take(text.subspan(begin));
  }

 private:
  std::span<const CodeRange> punctuation_;
};

class Split final : public PreTokenizer {
 public:
  explicit Split(const SplitSpec& spec) : pattern_(spec.pattern) {}

  void split(TextView text, const TakeWord& take) const override {
    for (const TextView word : pattern_.split(text)) take(word);
  }

 private:
  Pattern pattern_;
};

/// Spells each word's UTF-8 bytes in the byte alphabet.
class ByteLevel final : public PreTokenizer {
 public:
  explicit ByteLevel(const ByteLevelSpec& spec) : spec_(spec), pattern_(gpt2_pattern) {}

  void split(TextView text, const TakeWord& take) const override {
    Text prefixed;
    if (spec_.add_prefix_space && text.front().code != U' ') {
      prefixed.push_back({U' ', text.front().origin});
      prefixed.insert(prefixed.end(), text.begin(), text.end());
      text = prefixed;
    }
    Text spelled;
    for (const TextView word : spec_.split ? pattern_.split(text) : std::vector{text}) {
      spelled.clear();
      for (const Character& character : word) {
        std::string bytes;
        append_utf8(bytes, character.code);
        for (const unsigned char byte : bytes) spelled.push_back({byte_alphabet[byte], character.origin});
      }
      take(spelled);
    }
  }

 private:
  ByteLevelSpec spec_;
  Pattern pattern_;
};

class Metaspace final : public PreTokenizer {
 public:
  explicit Metaspace(const MetaspaceSpec& spec) : spec_(spec) {}

  void split(TextView text, const TakeWord& take) const override {
    using Prefix = MetaspaceSpec::Prefix;
    const Character first = text.front();
    const bool wanted =
        spec_.prefix == Prefix::always || (spec_.prefix == Prefix::first && first.origin == 0);
    Text word;
    if (wanted && first.code != U' ' && first.code != spec_.mark) word.push_back({spec_.mark, first.origin});
    for (Character character : text) {
      if (character.code == U' ') character.code = spec_.mark;
      if (spec_.split && character.code == spec_.mark && !word.empty()) {
        take(word);
        word.clear();
      }
      word.push_back(character);
    }
    take(word);
  }

 private:
  MetaspaceSpec spec_;
};

std::unique_ptr<PreTokenizer> make_step(const PreTokenizerStep& step) {
  if (const auto* spec = std::get_if<SplitSpec>(&step)) return std::make_unique<Split>(*spec);
  if (const auto* spec = std::get_if<ByteLevelSpec>(&step)) return std::make_unique<ByteLevel>(*spec);
  if (const auto* spec = std::get_if<MetaspaceSpec>(&step)) return std::make_unique<Metaspace>(*spec);
  if (std::holds_alternative<WhitespaceSplitSpec>(step)) return std::make_unique<SpacedWords>();
  return std::make_unique<SpacedWords>(unicode_tables::punctuation);
}

/// Each step cuts the words of the one before.
class Steps final : public PreTokenizer {
 public:
  explicit Steps(std::span<const PreTokenizerStep> steps) {
    for (const PreTokenizerStep& step : steps) steps_.push_back(make_step(step));
  }

  void split(TextView text, const TakeWord& take) const override { split_from(0, text, take); }

 private:
  void split_from(std::size_t step, TextView text, const TakeWord& take) const {
    if (step == steps_.size()) return take(text);
    steps_[step]->split(text, [&](TextView word) { split_from(step + 1, word, take); });
  }

  std::vector<std::unique_ptr<PreTokenizer>> steps_;
};

}  // namespace

std::unique_ptr<PreTokenizer> make_pre_tokenizer(std::span<const PreTokenizerStep> steps) {
  return std::make_unique<Steps>(steps);
}

}  // namespace tercet
