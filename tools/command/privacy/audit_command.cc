#include "tools/command/privacy/audit_command.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "privacy/accounting/mechanism.h"
#include "privacy/audit/experiments.h"
#include "tools/command/terminal.h"
#include "tools/command/text.h"

namespace tercet {
namespace {

constexpr int kDefaultTrials = 10'000;

struct Row {
  std::string mechanism;
  privacy::Audit real;
  privacy::Audit ideal;
};

/// Rounded down, so that it stays a lower bound.
std::string shown(const std::optional<privacy::Finding>& finding) {
  return finding ? decimal(std::floor(finding->epsilon * 100) / 100, 2) : "-";
}

struct AuditCommand {
  std::optional<std::string> mechanism;
  privacy::Promise promise = {.epsilon = 1, .delta = 1e-5};
  std::optional<int> trials;
  double confidence = 0.99;
  std::optional<std::string> device_choice;
  bool json = false;

  void declare(Command command) {
    std::vector<std::string> names = privacy::audited_mechanisms();
    names.emplace_back("all");
    command.choice("--mechanism", mechanism, names, "What to audit (default: all)");
    command.number("--epsilon E", promise.epsilon, "The privacy loss that it claims (default: 1)");
    command.number("--delta D", promise.delta, "The chance of exceeding it (default: 1e-5)");
    command.count("--trials N", trials,
                  concat("Trials that are counted, on each of two inputs (default: ", kDefaultTrials, ")"));
    command.number("--confidence C", confidence,
                   "The chance that all the bounds hold together (default: 0.99)");
    command.choice("--device", device_choice, {"auto", "cpu", "cuda"},
                   "What runs the trials (default: auto)");
    command.flag("--json", json, "Print a JSON object for each mechanism");
  }

  void run() {
    trials = trials.value_or(kDefaultTrials);
    privacy::check_promise(promise);
    privacy::check_between("--trials", *trials, privacy::kLeastTrials, privacy::kMostTrials);
    if (!(confidence >= 0.5 && confidence < 1))
      fail(ErrorKind::bad_input, "--confidence must be at least 0.5 and below 1, such as 0.99");
    const std::vector<std::string> names =
        mechanism.value_or("all") == "all" ? privacy::audited_mechanisms() : std::vector{*mechanism};
    const std::unique_ptr<Device> device = open_device(parse_device_choice(device_choice.value_or("auto")));

    Terminal terminal;
    std::vector<Row> rows;
    std::vector<std::string> disproved;
    for (const std::string& name : names) {
      const privacy::Experiment experiment = privacy::mechanism_experiment(name, promise, *device);
      privacy::AuditSettings settings = {.trials = static_cast<std::size_t>(*trials),
                                         .risk = (1 - confidence) / names.size()};
      const privacy::Audit ideal = privacy::audit(privacy::ideal_experiment(experiment, *device), settings);
      settings.on_progress = [&, show = terminal.callbacks().on_progress](std::size_t done,
                                                                          std::size_t total) {
        show({"auditing " + name, done, total, sdk::Progress::Unit::records});
      };
      const Row& row = rows.emplace_back(Row{name, privacy::audit(experiment, settings), ideal});
      if (row.real.disproves_claim()) disproved.push_back(name);
      if (json) terminal.result(to_json(row, device->name()));
    }
    if (!json) terminal.result(to_table(rows, device->name()));
    if (!disproved.empty()) {
      fail(
          ErrorKind::internal, "a lower bound exceeds the claimed epsilon for ", join(disproved, ", "),
          ". Run the audit again with a higher --confidence; if it recurs, release nothing with this build.");
    }
  }

  /// With doubles, since a bound that was rounded to a float might be too high.
  [[nodiscard]] std::string to_json(const Row& row, const std::string& device) const {
    nlohmann::ordered_json object = {
        {"mechanism", row.mechanism},        {"epsilon", row.real.claim.epsilon},
        {"delta", row.real.claim.delta},     {"exceeded", row.real.disproves_claim()},
        {"confidence", confidence},          {"trials", trials.value_or(0)},
        {"neighbours", row.real.neighbours}, {"device", device}};
    const auto add = [&](const std::string& prefix, const privacy::Finding& real,
                         const privacy::Finding& ideal) {
      object[prefix + "lower_bound"] = real.epsilon;
      object[prefix + "ideal_bound"] = ideal.epsilon;
      object[prefix + "score"] = real.score;
      object[prefix + "hits"] = real.hits;
    };
    add("", row.real.general, row.ideal.general);
    if (row.real.gaussian && row.ideal.gaussian) add("gaussian_", *row.real.gaussian, *row.ideal.gaussian);
    return object.dump() + '\n';
  }

  [[nodiscard]] std::string to_table(const std::vector<Row>& rows, const std::string& device) const {
    std::vector<std::vector<std::string>> table = {
        {"mechanism", "claimed", "lower bound (ideal)", "if Gaussian (ideal)", "neighbours", "claim"}};
    for (const auto& [name, real, ideal] : rows) {
      table.push_back({name, concat(real.claim.epsilon),
                       concat(shown(real.general), " (", shown(ideal.general), ')'),
                       real.gaussian ? concat(shown(real.gaussian), " (", shown(ideal.gaussian), ')') : "-",
                       real.neighbours, real.disproves_claim() ? "EXCEEDED" : "stands"});
    }
    return concat(format_table(table), "Epsilon at delta ", promise.delta, ", from ", trials.value_or(0),
                  " trials on each input, on ", device, ". All bounds hold together with confidence ",
                  nlohmann::json(confidence).dump(), ".\n");
  }
};

}  // namespace

void add_audit_command(Command privacy) {
  privacy.add<AuditCommand>("audit", "Try to disprove the mechanisms' epsilon, by running them many times",
                            "tercet privacy audit --mechanism mean --epsilon 3 --trials 50000");
}

}  // namespace tercet
