#include "party/access/policies.h"

#include "api/wire.h"
#include "core/error.h"

namespace tercet {
namespace {

constexpr int kVersion = 1;
constexpr const char* kSchema = R"(
CREATE TABLE policies (
  model TEXT PRIMARY KEY,
  floor_epsilon REAL NOT NULL,
  floor_delta REAL NOT NULL,
  budget_epsilon REAL NOT NULL,  -- Both are 0 where there is no budget.
  budget_delta REAL NOT NULL
) WITHOUT ROWID;
)";

constexpr const char* kProtocolsTable =
    "CREATE TABLE weakest_protocols (model TEXT PRIMARY KEY, protocol TEXT NOT NULL) WITHOUT ROWID";

void check_rule(const Policies::Rule& rule) {
  privacy::check_promise(rule.floor);
  if (rule.budget) privacy::check_promise(*rule.budget);
}

}  // namespace

Policies::Policies(const std::filesystem::path& data_folder, Protocol weakest)
    : weakest_(weakest),
      file_(data_folder / "policies.sqlite"),
      database_(file_, kVersion, kSchema, {.upgrades = {kProtocolsTable}}) {}

std::set<std::string> Policies::models() {
  std::set<std::string> names;
  const auto add = [&](const privacy::Database::Row& row) { names.insert(row.text(0)); };
  database_.run("SELECT model FROM policies", {}, add);
  database_.run("SELECT model FROM weakest_protocols", {}, add);
  return names;
}

std::optional<Policies::Rule> Policies::find(const std::string& model) {
  check_model_name(model);
  std::optional<Rule> found;
  const auto read = [&](const privacy::Database::Row& row) {
    Rule rule = {.floor = {row.real(0), row.real(1)}};
    const privacy::Promise budget = {row.real(2), row.real(3)};
    if (budget != privacy::Promise()) rule.budget = budget;
    try {
      check_rule(rule);
    } catch (const Error&) {
      fail(ErrorKind::internal, file_.string(), " has a damaged policy for model \"", model,
           "\". Its owner must set the policy again.");
    }
    found = rule;
  };
  database_.run(
      "SELECT floor_epsilon, floor_delta, budget_epsilon, budget_delta FROM policies WHERE model = ?",
      {model}, read);
  return found;
}

void Policies::set(const std::string& model, const std::optional<Rule>& rule) {
  check_model_name(model);
  if (!rule) {
    database_.run("DELETE FROM policies WHERE model = ?", {model});
    return;
  }
  check_rule(*rule);
  const privacy::Promise budget = rule->budget.value_or(privacy::Promise());
  database_.run("INSERT OR REPLACE INTO policies VALUES (?, ?, ?, ?, ?)",
                {model, rule->floor.epsilon, rule->floor.delta, budget.epsilon, budget.delta});
}

Protocol Policies::owners_weakest(const std::string& model) {
  check_model_name(model);
  Protocol found = Protocol::masked;
  database_.run("SELECT protocol FROM weakest_protocols WHERE model = ?", {model},
                [&](const privacy::Database::Row& row) {
                  try {
                    found = parse_protocol(row.text(0));
                  } catch (const Error&) {
                    fail(ErrorKind::internal, file_.string(), " has a damaged policy for model \"", model,
                         "\". Its owner must set the weakest protocol again.");
                  }
                });
  return found;
}

void Policies::set_weakest(const std::string& model, Protocol protocol) {
  check_model_name(model);
  if (is_weaker(Protocol::masked, protocol)) {
    database_.run("INSERT OR REPLACE INTO weakest_protocols VALUES (?, ?)", {model, protocol_name(protocol)});
  } else {
    database_.run("DELETE FROM weakest_protocols WHERE model = ?", {model});
  }
}

void Policies::allow_protocol(const std::string& model, Protocol protocol) {
  const bool by_operator = is_weaker(protocol, weakest_);
  const Protocol least = by_operator ? weakest_ : owners_weakest(model);
  if (!is_weaker(protocol, least)) return;
  fail(ErrorKind::refused,
       by_operator ? "its operator's policy" : concat("the policy of model \"", model, '"'),
       " allows no protocol weaker than ", protocol_name(least), ", and this request is under ",
       protocol_name(protocol), ". Use option `protocol` ", protocol_name(least), ".");
}

void Policies::allow_exact_results(const std::string& model) {
  const std::optional<Rule> rule = find(model);
  if (!rule) return;
  budget_of(model, *rule);
  fail(ErrorKind::refused, "the policy of model \"", model,
       "\" allows only noised results. Use `classify` or ", "`embed` with --epsilon ", rule->floor.epsilon,
       " --delta ", rule->floor.delta, " or less, or ask the model's owner to lift the policy.");
}

privacy::Promise budget_of(const std::string& model, const Policies::Rule& rule) {
  if (rule.budget) return *rule.budget;
  fail(ErrorKind::refused, "the policy of model \"", model,
       "\" allows only noised results, and has no budget, so repeats would average the noise away. Its owner "
       "must run `tercet model policy` with --epsilon ",
       rule.floor.epsilon, " --delta ", rule.floor.delta, " --budget-epsilon E.");
}

}  // namespace tercet
