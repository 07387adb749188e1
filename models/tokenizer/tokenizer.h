#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tercet {

/// File name to content: all that a tokenizer is built from. It travels in the model card.
using TokenizerFiles = std::map<std::string, std::string>;

/// Reads the tokenizer of a Hugging Face folder or a GGUF file. Throws bad_input if it has none.
TokenizerFiles read_tokenizer_files(const std::filesystem::path& checkpoint);

struct Token {
  std::int32_t id = 0;
  std::int32_t type_id = 0;
  std::size_t start = 0;  ///< In characters (code points) of the text that the token came from.
  std::size_t end = 0;
  int word = -1;  ///< Equal for the pieces of one word; -1 for a token that the template added.
};

struct EncodeOptions {
  bool special = true;  ///< Add the template's special tokens, and parse those in the text.
  std::optional<std::size_t> truncate_to;  ///< Cut the longer text first until the whole fits this many.
};

struct TextPart {
  std::string text;
  bool markup = false;  ///< Whether added tokens written in it are parsed.
};

class Spellings;

class Tokenizer {
 public:
  /// Throws bad_input, naming the part, for anything that it does not implement.
  explicit Tokenizer(const TokenizerFiles& files);
  ~Tokenizer();

  /// Safe to call from several threads. Throws bad_input for text that is not UTF-8.
  [[nodiscard]] std::vector<Token> encode(std::string_view text,
                                          std::optional<std::string_view> pair = std::nullopt,
                                          const EncodeOptions& options = {}) const;

  /// The ids of the parts as one text, with no token added.
  [[nodiscard]] std::vector<std::int32_t> encode_parts(std::span<const TextPart> parts) const;

  /// Whether truncation keeps the end of a text.
  [[nodiscard]] bool cuts_start() const;

  /// Whether its vocabulary tells the pieces that go on with a word from those that start one, as "##" does.
  [[nodiscard]] bool marks_subwords() const;

  /// For TextStream.
  [[nodiscard]] std::shared_ptr<const Spellings> spellings() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace tercet
