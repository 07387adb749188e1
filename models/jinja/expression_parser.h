#pragma once

#include "models/jinja/lexer.h"
#include "models/jinja/syntax.h"

namespace tercet::jinja {

/// Reads lexemes, and the expressions that they form.
class ExpressionParser {
 public:
  ExpressionParser(std::string_view source, int& line) : lexemes_(lex(source, line)), line_(line) {}

  [[nodiscard]] const Lexeme& peek(std::size_t ahead = 0) const;
  const Lexeme& next();

  /// Whether a name or a symbol comes next. The second also passes it, and the third insists.
  [[nodiscard]] bool sees(std::string_view word, std::size_t ahead = 0) const;
  bool take(std::string_view word);
  void expect(std::string_view word);
  const std::string& expect(Lexeme::Kind kind);
  [[noreturn]] void refuse_next() const;

  Expression expression();

  /// Several expressions with commas between them are a tuple. Without `conditions`, an `if` ends it.
  Expression tuple(bool conditions = true);

  /// One filter on `value`, from its name on.
  Expression filter(Expression value);

 private:
  using Kind = Expression::Kind;

  Expression binary(std::size_t level);
  Expression negation();
  Expression comparison();
  Expression unary(bool with_filters);
  Expression primary();
  Expression number();
  Expression postfix(Expression value);
  Expression subscript(Expression value);
  Expression test(Expression value);
  Expression with_arguments(Expression call);

  /// Calls `read` for each item up to `closing`, which may follow a last comma.
  template <class Read>
  void items(std::string_view closing, const Read& read);

  std::vector<Lexeme> lexemes_;
  std::size_t at_ = 0;
  int& line_;
  int depth_ = 0;
};

}  // namespace tercet::jinja
