#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "models/tokenizer/spec.h"
#include "models/tokenizer/unicode.h"

namespace tercet {

/// An added token, or a stretch of text between two. Never empty.
struct Segment {
  TextView text;
  std::optional<std::int32_t> id;
};

/// Finds added tokens in text: the leftmost first, and there the longest.
class AddedTokens {
 public:
  /// `spelling` is what to look for: the token's content, normalised if the text will be.
  void add(TextView spelling, const AddedToken& token);

  /// Whether a token that was found, spelled so, counts. If not, it stays text.
  using Counts = std::function<bool(const AddedToken& token, TextView spelling)>;

  [[nodiscard]] std::vector<Segment> split(TextView text, const Counts& counts) const;

 private:
  struct Node {
    std::map<char32_t, std::size_t> children;
    std::optional<std::size_t> token;
  };
  struct Match {
    const AddedToken* token = nullptr;
    std::size_t end = 0;
  };

  [[nodiscard]] Match longest_at(TextView text, std::size_t begin) const;

  std::vector<Node> trie_{1};
  std::vector<AddedToken> tokens_;
};

}  // namespace tercet
