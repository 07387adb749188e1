// Statements. Expressions have a parser of their own.

#include <algorithm>

#include "models/jinja/budget.h"
#include "models/jinja/expression_parser.h"

namespace tercet::jinja {
namespace {

using Kind = Statement::Kind;
using Form = Expression::Kind;

constexpr int kDeepestBlock = 64;

/// Where a statement stands.
struct Place {
  Block& frame;  ///< Whose variables it has.
  bool in_branch = false;
  bool in_loop = false;
};

void note_names(const Expression& expression, Block& frame, bool is_set = false) {
  // These would reach a macro's further arguments, or the template itself.
  for (const char* name : {"varargs", "kwargs", "caller", "self"}) {
    if (expression.kind == Form::variable && expression.text == name && !is_set &&
        !frame.names.contains(name))
      unsupported('`' + expression.text + '`');
  }
  if (expression.kind == Form::variable) frame.names.try_emplace(expression.text, is_set);
  for (const Expression& operand : expression.operands)
    note_names(operand, frame, is_set && expression.kind == Form::tuple);
}

class Parser {
 public:
  Parser(std::string_view source, int& line) : in_(source, line) {}

  Block run() {
    Block root;
    root.statements = statements({root}, {});
    return root;
  }

 private:
  /// Stops before the keyword of the first tag that is one of `ends`.
  std::vector<Statement> statements(const Place& place, std::initializer_list<std::string_view> ends) {
    const Nesting nesting(depth_, kDeepestBlock);
    std::vector<Statement> all;
    while (in_.peek().kind != Lexeme::Kind::end) {
      const Lexeme& first = in_.next();
      Statement statement{.line = first.line};
      if (first.kind == Lexeme::Kind::data) {
        statement.expressions.push_back({Form::string, first.text});
      } else {
        if (first.kind == Lexeme::Kind::open_output) {
          statement.expressions.push_back(noted(in_.tuple(), place));
        } else if (std::ranges::any_of(ends, [&](std::string_view end) { return in_.sees(end); })) {
          return all;
        } else {
          read_block(statement, place);
        }
        in_.expect(Lexeme::Kind::close);
      }
      all.push_back(std::move(statement));
    }
    if (ends.size() > 0) in_.refuse_next();
    return all;
  }

  static Expression noted(Expression expression, const Place& place) {
    note_names(expression, place.frame);
    return expression;
  }

  /// Ends the open tag, and reads a block with variables of its own.
  Block body(std::initializer_list<std::string_view> ends, bool in_loop = false) {
    in_.expect(Lexeme::Kind::close);
    Block block;
    block.statements = statements({.frame = block, .in_loop = in_loop}, ends);
    return block;
  }

  void read_block(Statement& statement, const Place& place) {
    const std::string& keyword = in_.expect(Lexeme::Kind::name);
    if (keyword == "if") return read_branches(statement, place);
    if (keyword == "for") return read_loop(statement, place);
    if (keyword == "set") return read_set(statement, place);
    if (keyword == "macro") return read_macro(statement, place);
    if (keyword == "filter" || keyword == "generation") {
      statement.kind = Kind::filter;
      Expression value{Form::captured};
      if (keyword == "filter") value = in_.filter(std::move(value));
      return read_capture(statement, std::move(value), "end" + keyword, place);
    }
    if (keyword.starts_with("end") || keyword.starts_with("el")) refuse('`' + keyword + "` is out of place");
    if (keyword != "break" && keyword != "continue") unsupported("the tag `" + keyword + '`');
    if (!place.in_loop) unsupported('`' + keyword + "` that is not directly in a loop");
    statement.kind = keyword == "break" ? Kind::leave : Kind::skip;
  }

  void read_branches(Statement& statement, Place place) {
    statement.kind = Kind::branch;
    place.in_branch = true;
    const auto read_branch = [&](std::initializer_list<std::string_view> ends) {
      in_.expect(Lexeme::Kind::close);
      statement.blocks.push_back({statements(place, ends)});
    };
    do {
      statement.expressions.push_back(noted(in_.tuple(false), place));
      read_branch({"elif", "else", "endif"});
    } while (in_.take("elif"));
    if (in_.take("else")) read_branch({"endif"});
    in_.next();
  }

  void read_loop(Statement& statement, const Place& place) {
    statement.kind = Kind::loop;
    statement.expressions.push_back(target());
    in_.expect("in");
    statement.expressions.push_back(noted(in_.tuple(false), place));
    statement.expressions.push_back(in_.take("if") ? in_.expression() : Expression{});
    if (in_.sees("recursive")) unsupported("a `recursive` loop");
    statement.blocks.push_back(body({"else", "endfor"}, true));
    statement.blocks.push_back(in_.take("else") ? body({"endfor"}) : Block{});
    in_.next();
  }

  void read_set(Statement& statement, const Place& place) {
    statement.kind = Kind::set;
    statement.expressions.push_back(target());
    if (in_.take(".")) {
      Expression& owner = statement.expressions[0];
      owner = {Form::attribute, in_.expect(Lexeme::Kind::name), {owner}};
    }
    if (in_.take("=")) {
      statement.expressions.push_back(noted(in_.tuple(), place));
    } else {
      read_capture(statement, {Form::captured}, "endset", place);
    }
    note_names(statement.expressions[0], place.frame, !place.in_branch);
  }

  void read_capture(Statement& statement, Expression value, const std::string& end, const Place& place) {
    while (in_.take("|")) value = in_.filter(std::move(value));
    statement.expressions.push_back(noted(std::move(value), place));
    statement.blocks.push_back(body({end}));
    in_.next();
  }

  void read_macro(Statement& statement, const Place& place) {
    statement.kind = Kind::macro;
    statement.expressions.push_back(name());
    note_names(statement.expressions[0], place.frame, !place.in_branch);
    in_.expect("(");
    while (!in_.take(")")) {
      if (statement.expressions.size() > 1) in_.expect(",");
      Expression parameter{Form::keyword, name().text};
      parameter.operands.push_back(in_.take("=") ? in_.expression() : Expression{});
      statement.expressions.push_back(std::move(parameter));
    }
    statement.blocks.push_back(body({"endmacro"}));
    in_.next();
  }

  Expression name() {
    for (const char* constant : {"true", "True", "false", "False", "none", "None"}) {
      if (in_.sees(constant)) in_.refuse_next();
    }
    return {Form::variable, in_.expect(Lexeme::Kind::name)};
  }

  /// A name, or a tuple of targets.
  Expression target() {
    const Nesting nesting(depth_, kDeepestBlock);
    Expression all{Form::tuple};
    do {
      const bool is_bracketed = in_.take("(");
      all.operands.push_back(is_bracketed ? target() : name());
      if (is_bracketed) in_.expect(")");
    } while (in_.take(","));
    return all.operands.size() > 1 ? std::move(all) : std::move(all.operands[0]);
  }

  ExpressionParser in_;
  int depth_ = 0;
};

}  // namespace

Block parse(std::string_view source, int& line) {
  return Parser(source, line).run();
}

}  // namespace tercet::jinja
