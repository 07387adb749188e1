#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tercet::jinja {

struct Lexeme {
  enum class Kind { data, open_output, open_block, close, name, string, integer, real, symbol, end };

  Kind kind = Kind::end;
  std::string text;  ///< A string's without its quotes and escapes, and a number's without underscores.
  int line = 1;
};

/// Cuts UTF-8 into lexemes, and drops comments and the white space that tags take, with Jinja's trim_blocks
/// and lstrip_blocks. The last is `end`. `line` follows the reading, for errors.
std::vector<Lexeme> lex(std::string_view source, int& line);

}  // namespace tercet::jinja
