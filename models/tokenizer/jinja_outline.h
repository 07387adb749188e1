#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tercet {

/// A Jinja template in a form that can be searched whatever its spacing, quotes and escapes.
class JinjaOutline {
 public:
  struct Literal {
    std::string code_before;  ///< Since the last literal or the tag's start, without white space.
    std::string text;
  };

  explicit JinjaOutline(std::string_view source);

  /// Quoted strings and the text between tags, in order.
  [[nodiscard]] const std::vector<Literal>& literals() const { return literals_; }

  /// Whether a literal holds `text`.
  [[nodiscard]] bool writes(std::string_view text) const;

  /// Whether the tags hold `code`, which is written with single quotes and no white space.
  [[nodiscard]] bool runs(std::string_view code) const { return code_.find(code) != std::string::npos; }

 private:
  /// Reads up to and including `end`.
  void read_tag(std::string_view& source, std::string_view end);

  std::vector<Literal> literals_;
  std::string code_;
};

}  // namespace tercet
