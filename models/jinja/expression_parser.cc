#include "models/jinja/expression_parser.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "models/jinja/budget.h"

namespace tercet::jinja {
namespace {

constexpr int kDeepestExpression = 100;
constexpr int kTallestExpression = 250;  ///< A long sum is tall, though it has no brackets.

/// The binary operators, from the loosest. `not` and the comparisons come after `and`.
constexpr std::array<std::array<std::string_view, 4>, 6> kOperators = {
    {{"or"}, {"and"}, {"+", "-"}, {"~"}, {"*", "/", "//", "%"}, {"**"}}};
constexpr std::size_t kSums = 2;

void add(Expression& parent, Expression operand) {
  parent.height = std::max(parent.height, operand.height + 1);
  if (parent.height > kTallestExpression) refuse("it nests deeper than the limit");
  parent.operands.push_back(std::move(operand));
}

Expression node(Expression::Kind kind, std::string text, Expression first) {
  Expression parent{kind, std::move(text)};
  add(parent, std::move(first));
  return parent;
}

}  // namespace

const Lexeme& ExpressionParser::peek(std::size_t ahead) const {
  return lexemes_[std::min(at_ + ahead, lexemes_.size() - 1)];
}

const Lexeme& ExpressionParser::next() {
  const Lexeme& lexeme = peek();
  line_ = lexeme.line;
  ++at_;
  return lexeme;
}

bool ExpressionParser::sees(std::string_view word, std::size_t ahead) const {
  const Lexeme& lexeme = peek(ahead);
  return (lexeme.kind == Lexeme::Kind::name || lexeme.kind == Lexeme::Kind::symbol) && lexeme.text == word;
}

bool ExpressionParser::take(std::string_view word) {
  if (!sees(word)) return false;
  next();
  return true;
}

void ExpressionParser::expect(std::string_view word) {
  if (!take(word)) refuse_next();
}

const std::string& ExpressionParser::expect(Lexeme::Kind kind) {
  if (peek().kind != kind) refuse_next();
  return next().text;
}

void ExpressionParser::refuse_next() const {
  line_ = peek().line;
  if (peek().kind == Lexeme::Kind::end) refuse("a block is not closed");
  if (peek().kind == Lexeme::Kind::close) refuse("a tag ends too soon");
  refuse((sees(peek().text) ? '`' + peek().text + '`' : "a constant") + " is out of place");
}

template <class Read>
void ExpressionParser::items(std::string_view closing, const Read& read) {
  while (!take(closing)) {
    read();
    if (!sees(closing)) expect(",");
  }
}

Expression ExpressionParser::expression() {
  const Nesting nesting(depth_, kDeepestExpression);
  Expression value = binary(0);
  while (take("if")) {
    Expression choice = node(Kind::condition, "", binary(0));
    add(choice, std::move(value));
    add(choice, take("else") ? expression() : Expression{});
    value = std::move(choice);
  }
  return value;
}

Expression ExpressionParser::tuple(bool conditions) {
  const auto item = [&] { return conditions ? expression() : binary(0); };
  Expression first = item();
  if (!sees(",")) return first;
  Expression all = node(Kind::tuple, "", std::move(first));
  while (take(",") && !sees(")") && peek().kind != Lexeme::Kind::close) add(all, item());
  return all;
}

Expression ExpressionParser::binary(std::size_t level) {
  const auto operand = [&] {
    return level + 1 == kSums ? negation() : level + 1 == kOperators.size() ? unary(true) : binary(level + 1);
  };
  Expression left = operand();
  while (std::ranges::any_of(kOperators[level], [&](std::string_view word) { return sees(word); })) {
    left = node(Kind::binary, next().text, std::move(left));
    add(left, operand());
  }
  return left;
}

Expression ExpressionParser::negation() {
  if (!take("not")) return comparison();
  const Nesting nesting(depth_, kDeepestExpression);
  return node(Kind::unary, "not", negation());
}

Expression ExpressionParser::comparison() {
  static constexpr std::array kComparisons = {"==", "!=", "<", "<=", ">", ">=", "in"};
  Expression chain = node(Kind::chain, "", binary(kSums));
  while (true) {
    const bool is_negated = sees("not") && sees("in", 1) && take("not");
    if (std::ranges::none_of(kComparisons, [&](const char* word) { return sees(word); })) break;
    std::string word = (is_negated ? "not " : "") + next().text;
    add(chain, node(Kind::keyword, std::move(word), binary(kSums)));
  }
  return chain.operands.size() > 1 ? std::move(chain) : std::move(chain.operands[0]);
}

Expression ExpressionParser::unary(bool with_filters) {
  const Nesting nesting(depth_, kDeepestExpression);
  Expression value;
  if (sees("-") || sees("+")) {
    std::string sign = next().text;
    value = node(Kind::unary, std::move(sign), unary(false));
  } else {
    value = postfix(primary());
  }
  while (with_filters && (sees("|") || sees("is")))
    value = next().text == "|" ? filter(std::move(value)) : test(std::move(value));
  return value;
}

Expression ExpressionParser::primary() {
  if (take("true") || take("True")) return {.kind = Kind::boolean, .integer = 1};
  if (take("false") || take("False")) return {Kind::boolean};
  if (take("none") || take("None")) return {Kind::none};
  if (peek().kind == Lexeme::Kind::name) return {Kind::variable, next().text};
  Expression value;
  if (peek().kind == Lexeme::Kind::string) {
    value.kind = Kind::string;
    while (peek().kind == Lexeme::Kind::string) value.text += next().text;
  } else if (take("(")) {
    value = sees(")") ? Expression{Kind::tuple} : tuple();
    expect(")");
  } else if (take("[")) {
    value.kind = Kind::list;
    items("]", [&] { add(value, expression()); });
  } else if (take("{")) {
    value.kind = Kind::dict;
    items("}", [&] {
      add(value, expression());
      expect(":");
      add(value, expression());
    });
  } else {
    value = number();
  }
  return value;
}

Expression ExpressionParser::number() {
  Expression value{peek().kind == Lexeme::Kind::real ? Kind::real : Kind::integer};
  const std::string& digits = value.kind == Kind::real ? next().text : expect(Lexeme::Kind::integer);
  const char* end = digits.data() + digits.size();
  const std::from_chars_result read = value.kind == Kind::real
                                          ? std::from_chars(digits.data(), end, value.real)
                                          : std::from_chars(digits.data(), end, value.integer);
  if (read.ec != std::errc()) unsupported("a number beyond 64 bits");
  return value;
}

Expression ExpressionParser::postfix(Expression value) {
  while (true) {
    if (sees("(")) {
      value = with_arguments(node(Kind::call, "", std::move(value)));
    } else if (take("[")) {
      value = subscript(std::move(value));
    } else if (!take(".")) {
      return value;
    } else if (peek().kind == Lexeme::Kind::name) {
      value = node(Kind::attribute, next().text, std::move(value));
    } else {
      value = node(Kind::item, "", std::move(value));
      if (peek().kind != Lexeme::Kind::integer) refuse_next();
      add(value, number());
    }
  }
}

Expression ExpressionParser::subscript(Expression value) {
  Expression access = node(Kind::item, "", std::move(value));
  add(access, sees(":") ? Expression{} : expression());
  if (sees(":")) {
    access.kind = Kind::slice;
    for (int part = 0; part < 2; ++part)
      add(access, take(":") && !sees(":") && !sees("]") ? expression() : Expression{});
  }
  expect("]");
  return access;
}

Expression ExpressionParser::filter(Expression value) {
  Expression call = node(Kind::filter, expect(Lexeme::Kind::name), std::move(value));
  return sees("(") ? with_arguments(std::move(call)) : std::move(call);
}

Expression ExpressionParser::test(Expression value) {
  const bool is_negated = take("not");
  Expression call = node(Kind::test, expect(Lexeme::Kind::name), std::move(value));
  const bool starts_value =
      peek().kind == Lexeme::Kind::symbol
          ? sees("[") || sees("{")
          : peek().kind != Lexeme::Kind::close && !sees("else") && !sees("or") && !sees("and");
  if (sees("(")) {
    call = with_arguments(std::move(call));
  } else if (starts_value) {
    add(call, postfix(primary()));
  }
  return is_negated ? node(Kind::unary, "not", std::move(call)) : std::move(call);
}

Expression ExpressionParser::with_arguments(Expression call) {
  expect("(");
  items(")", [&] {
    if (sees("*")) unsupported("unpacking arguments with `*`");
    if (take("**")) {
      add(call, node(Kind::keyword, "**", expression()));
    } else if (peek().kind == Lexeme::Kind::name && sees("=", 1)) {
      std::string name = next().text;
      next();
      add(call, node(Kind::keyword, std::move(name), expression()));
    } else {
      if (call.operands.back().kind == Kind::keyword) refuse("an argument without a name follows one with");
      add(call, expression());
    }
  });
  return call;
}

}  // namespace tercet::jinja
