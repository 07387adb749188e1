#include "models/jinja/template.h"

#include "core/error.h"
#include "models/jinja/builtins.h"
#include "models/jinja/operators.h"
#include "models/jinja/printing.h"
#include "models/jinja/scope.h"

namespace tercet::jinja {
namespace {

using Form = Expression::Kind;
using Kind = Statement::Kind;

/// Of expressions and blocks together, through all calls of macros.
constexpr int kDeepestRun = 600;

/// How a run of statements ended.
enum class Flow { on, leave, skip };

template <class Work>
auto naming_the_line(const Work& work) {
  int line = 1;
  try {
    return work(line);
  } catch (const Error& error) {
    fail(error, "line ", line, ": ", error.what());
  }
}

class Renderer {
 public:
  Renderer(const Entries& given, const std::tm& now, int& line)
      : given_(given), budget_(budget_of(given)), context_{budget_, now}, line_(line) {}

  /// What `block` writes, in a scope of its own.
  Text capture(const Block& block, const Scope* parent) {
    Text out(budget_);
    run(block, *open(block, parent), out);
    return out;
  }

 private:
  std::shared_ptr<Scope> open(const Block& block, const Scope* parent) {
    return std::allocate_shared<Scope>(Metered<Scope>(budget_), budget_, block, parent);
  }

  Flow run(const Block& block, Scope& scope, Text& out) {
    const Nesting nesting(depth_, kDeepestRun);
    for (const Statement& statement : block.statements) {
      line_ = statement.line;
      budget_.spend();
      if (const Flow flow = run(statement, scope, out); flow != Flow::on) return flow;
    }
    return Flow::on;
  }

  Flow run(const Statement& statement, Scope& scope, Text& out) {
    const std::vector<Expression>& parts = statement.expressions;
    switch (statement.kind) {
      case Kind::output:
      case Kind::filter:
        print(out, last_value(statement, scope));
        break;
      case Kind::branch:
        for (std::size_t at = 0; at < statement.blocks.size(); ++at) {
          if (at == parts.size() || evaluate(parts[at], scope).is_true())
            return run(statement.blocks[at], scope, out);
        }
        break;
      case Kind::loop:
        run_loop(statement, scope, out);
        break;
      case Kind::set:
        store(parts[0], last_value(statement, scope), scope);
        break;
      case Kind::macro:
        scope.set(parts[0].text, Macro{&statement, scope.weak_from_this()});
        break;
      case Kind::leave:
        return Flow::leave;
      case Kind::skip:
        return Flow::skip;
    }
    return Flow::on;
  }

  /// Of a statement's last expression, which may start from what its block writes.
  Value last_value(const Statement& statement, const Scope& scope) {
    if (!statement.blocks.empty()) captured_ = capture(statement.blocks[0], &scope);
    return evaluate(statement.expressions.back(), scope);
  }

  void run_loop(const Statement& statement, const Scope& scope, Text& out) {
    const Expression& target = statement.expressions[0];
    const Expression& test = statement.expressions[2];
    const Block& body = statement.blocks[0];
    const auto passes = [&](const Value& item) {
      if (test.kind == Form::absent) return true;
      const auto inner = open(scope.block, &scope);
      store(target, item, *inner);
      return evaluate(test, *inner).is_true();
    };
    const auto loop = share(
        budget_, Loop{iterate(budget_, evaluate(statement.expressions[1], scope)), passes, Values(budget_)});
    bool has_finished_one = false;  // Jinja runs `else` unless some turn reached the end of the body.
    for (; loop->reaches(loop->index); ++loop->index) {
      const auto inner = open(body, &scope);
      inner->set("loop", std::weak_ptr(loop));
      store(target, Value(loop->items[loop->index]), *inner);
      const Flow flow = run(body, *inner, out);
      if (flow == Flow::leave) break;
      has_finished_one = has_finished_one || flow == Flow::on;
    }
    if (!has_finished_one) append(out, capture(statement.blocks[1], &scope));
  }

  void store(const Expression& target, const Value& value, Scope& scope) {
    if (target.kind == Form::variable) return scope.set(target.text, value);
    if (target.kind == Form::attribute) {
      const Value owner = evaluate(target.operands[0], scope);
      if (!owner.is<Namespace>()) refuse("it sets an attribute of " + owner.describe());
      if (target.text.starts_with('_')) refuse("a namespace's attribute starts with `_`");
      return assign(*owner.as<Namespace>()->entries, make_text(budget_, target.text), value);
    }
    const auto list = iterate(budget_, value);
    if (list->items.size() != target.operands.size()) refuse("the numbers of names and values differ");
    budget_.spend(list->items.size());
    for (std::size_t at = 0; at < list->items.size(); ++at)
      store(target.operands[at], list->items[at], scope);
  }

  Value evaluate(const Expression& expression, const Scope& scope) {
    const Nesting nesting(depth_, kDeepestRun);
    budget_.spend();
    const auto operand = [&](std::size_t at) { return evaluate(expression.operands[at], scope); };
    switch (expression.kind) {
      case Form::absent:
        return {};
      case Form::none:
        return None{};
      case Form::boolean:
        return expression.integer != 0;
      case Form::integer:
        return Integer{expression.integer};
      case Form::real:
        return Real{expression.real};
      case Form::string:
        return make_text(budget_, expression.text);
      case Form::variable:
        return scope.get(expression.text, given_);
      case Form::list:
      case Form::tuple:
      case Form::dict:
        return collection(expression, scope);
      case Form::attribute:
        return attribute(operand(0), expression.text);
      case Form::item:
      case Form::slice:
        return subscript(expression, scope);
      case Form::call:
      case Form::filter:
      case Form::test:
        return call(expression, scope);
      case Form::keyword:
        return operand(0);
      case Form::unary:
        return unary(expression.text, operand(0));
      case Form::binary:
        return binary(expression, scope);
      case Form::chain:
        return chain(expression, scope);
      case Form::condition:
        return operand(operand(0).is_true() ? 1 : 2);
      case Form::captured:
        return std::exchange(captured_, {});
    }
    return {};
  }

  Value collection(const Expression& expression, const Scope& scope) {
    Values items(budget_);
    for (const Expression& operand : expression.operands) items.push_back(evaluate(operand, scope));
    if (expression.kind != Form::dict)
      return {std::move(items), expression.kind == Form::list ? Sequence::list : Sequence::tuple};
    Entries entries(budget_);
    for (std::size_t at = 0; at < items.size(); at += 2) assign(entries, items[at], items[at + 1]);
    return entries;
  }

  Value attribute(const Value& owner, std::string_view name) {
    budget_.scan(name.size());
    if (!owner.is<std::weak_ptr<Loop>>()) return get_attribute(owner, name);
    const std::shared_ptr<Loop> loop = owner.as<std::weak_ptr<Loop>>()->lock();
    if (!loop) unsupported("using `loop` after its loop");
    return loop->attribute(name);
  }

  Value subscript(const Expression& expression, const Scope& scope) {
    Values parts(budget_);
    parts.reserve(expression.operands.size());
    for (const Expression& operand : expression.operands)
      parts.push_back(operand.kind == Form::absent ? None{} : evaluate(operand, scope));
    if (expression.kind == Form::slice) return get_slice(budget_, parts[0], parts[1], parts[2], parts[3]);
    return get_item(budget_, parts[0], parts[1]);
  }

  static Value unary(std::string_view symbol, const Value& value) {
    if (symbol == "not") return !value.is_true();
    return symbol == "-" ? negate(value) : negate(negate(value));
  }

  Value binary(const Expression& expression, const Scope& scope) {
    const std::string_view symbol = expression.text;
    Value left = evaluate(expression.operands[0], scope);
    if (symbol != "and" && symbol != "or")
      return operate(budget_, symbol, left, evaluate(expression.operands[1], scope));
    if (left.is_true() == (symbol == "or")) return left;
    return evaluate(expression.operands[1], scope);
  }

  bool chain(const Expression& expression, const Scope& scope) {
    Value left = evaluate(expression.operands[0], scope);
    for (const Expression& link : std::span(expression.operands).subspan(1)) {
      Value right = evaluate(link.operands[0], scope);
      if (!compare(budget_, link.text, left, right)) return false;
      left = std::move(right);
    }
    return true;
  }

  Value call(const Expression& expression, const Scope& scope) {
    const Expression& first = expression.operands[0];
    const bool is_call = expression.kind == Form::call;
    const bool is_member = is_call && first.kind == Form::attribute;
    Call call(context_,
              is_call && (is_member || first.kind == Form::variable) ? first.text : expression.text);
    call.subject = evaluate(is_member ? first.operands[0] : first, scope);
    for (const Expression& argument : std::span(expression.operands).subspan(1)) {
      if (argument.kind == Form::keyword) {
        call.named.emplace_back(argument.text, evaluate(argument, scope));
      } else {
        call.positional.push_back(evaluate(argument, scope));
      }
    }
    if (!is_call) return expression.kind == Form::filter ? apply_filter(call) : apply_test(call);

    const Value callee = is_member ? attribute(call.subject, call.name) : call.subject;
    if (callee.is<Macro>()) return call_macro(*callee.as<Macro>(), call);
    if (callee.is<Function>() && callee.as<Function>()->call != nullptr)
      return callee.as<Function>()->call(call);
    if (is_member) return apply_method(call);
    unsupported(call.name.empty() ? "calling " + callee.describe() : "the function `" + first.text + '`');
  }

  Value call_macro(const Macro& macro, const Call& call) {
    const std::shared_ptr<Scope> home = macro.scope.lock();
    if (!home) unsupported("calling a macro after the block that defined it");
    const auto parameters = std::span(macro.definition->expressions).subspan(1);
    Vector<std::string_view> names(budget_);
    for (const Expression& parameter : parameters) names.emplace_back(parameter.text);
    Vector<const Value*> arguments(names.size(), nullptr, budget_);
    call.match(names, arguments);

    const Block& body = macro.definition->blocks[0];
    const auto scope = open(body, home.get());
    for (std::size_t at = 0; at < names.size(); ++at)
      scope->set(names[at], arguments[at] ? *arguments[at] : Undefined{names[at]});
    for (std::size_t at = 0; at < names.size(); ++at) {
      if (arguments[at] == nullptr) scope->set(names[at], evaluate(parameters[at], *scope));
    }
    const int line = line_;
    Text out(budget_);
    run(body, *scope, out);
    line_ = line;
    return out;
  }

  const Entries& given_;
  Budget& budget_;
  Context context_;
  int& line_;
  int depth_ = 0;
  Value captured_;
};

}  // namespace

Template::Template(std::string_view source)
    : root_(naming_the_line([&](int& line) {
        if (source.size() > kMostBytes) refuse("it is longer than the limit");
        return std::make_shared<const Block>(parse(source, line));
      })) {}

Text Template::render(const Entries& variables, const std::tm& now) const {
  return naming_the_line([&](int& line) { return Renderer(variables, now, line).capture(*root_, nullptr); });
}

}  // namespace tercet::jinja
