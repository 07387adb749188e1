#pragma once

// A parsed template.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace tercet::jinja {

struct Expression {
  enum class Kind {
    absent,  ///< A part that may be left out, and was.
    none,
    boolean,
    integer,
    real,
    string,
    variable,
    list,
    tuple,
    dict,       ///< Keys and values in turn.
    attribute,  ///< `text` of the operand.
    item,
    slice,      ///< The value, start, stop and step.
    call,       ///< What is called, then the arguments.
    filter,     ///< `text`, on the first operand, with the others as arguments.
    test,       ///< The same.
    keyword,    ///< An argument that is named `text`, or "**" for a dictionary of them.
    unary,      ///< `text` is the operator.
    binary,     ///< The same.
    chain,      ///< A value, then for each comparison a `keyword` that is named by its operator.
    condition,  ///< The test, the value if it holds, and the value if not.
    captured,   ///< What the body of a `set` or `filter` block wrote.
  };

  Kind kind = Kind::absent;
  std::string text{};
  std::vector<Expression> operands{};
  std::int64_t integer = 0;
  double real = 0;
  int height = 1;
};

struct Statement;

/// Statements with variables of their own.
struct Block {
  std::vector<Statement> statements;

  /// The names that it mentions, and whether the first mention is a `set` outside any `if`. Jinja hides a
  /// caller's variable of such a name from the block's very start.
  std::map<std::string, bool, std::less<>> names;
};

struct Statement {
  enum class Kind {
    output,  ///< Expressions: the value.
    branch,  ///< Expressions: the tests. Blocks, which share the enclosing variables: one each, then any
             ///< `else`.
    loop,    ///< Expressions: the target, the items and the test. Blocks: the body and `else`.
    set,     ///< Expressions: the target and the value. Blocks: any that the value captures.
    filter,  ///< Expressions: the value. Blocks: the one that it captures.
    macro,  ///< Expressions: its name, then a `keyword` with the default of each parameter. Blocks: the body.
    leave,  ///< `break`.
    skip,   ///< `continue`.
  };

  Kind kind = Kind::output;
  int line = 1;
  std::vector<Expression> expressions{};
  std::vector<Block> blocks{};
};

/// Throws bad_input. `line` follows the reading, for errors.
Block parse(std::string_view source, int& line);

}  // namespace tercet::jinja
