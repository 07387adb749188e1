#include <algorithm>

#include "client/cluster/cluster.h"
#include "core/error.h"
#include "tools/command/admin/cluster_flags.h"
#include "tools/command/admin/grant_commands.h"
#include "tools/command/admin/status_command.h"
#include "tools/command/admin/upkeep_commands.h"
#include "tools/command/commands.h"
#include "tools/command/inference/verify_command.h"
#include "tools/command/json.h"
#include "tools/command/privacy/noise_flags.h"
#include "tools/command/privacy/privacy_output.h"
#include "tools/command/text.h"
#include "tools/command/where.h"

namespace tercet {
namespace {

using Table = std::vector<std::vector<std::string>>;

std::vector<std::string> names_of(const std::vector<sdk::Protocol>& protocols) {
  std::vector<std::string> names(protocols.size());
  std::ranges::transform(protocols, names.begin(), sdk::protocol_name);
  return names;
}

const char* kind_name(bool is_public) {
  return is_public ? "public" : "secret";
}

struct ClusterInit {
  std::string folder;
  HostsFlag hosts_flag;
  WiringFlags wiring_flags;

  void declare(Command command) {
    command.required("DIR", folder, "Where to write keys, certificates and configuration");
    hosts_flag.declare(command);
    wiring_flags.declare(command);
  }

  void run() const {
    const std::array<std::string, kParties> hosts = hosts_flag.read();
    const Wiring wiring = wiring_flags.read();
    init_cluster(folder, hosts, wiring.link, wiring.weakest_protocol);
    const auto path = [&](const std::string& name) {
      return (std::filesystem::path(folder) / name).string();
    };
    Table steps;
    for (int party = 0; party < kParties; ++party) {
      steps.push_back({concat("on ", hosts[party], ':'),
                       "mpc-party --config " + path(concat("party", party, "/party.toml"))});
    }
    steps.push_back({"check:", "tercet cluster status --cluster " + path("client.toml")});
    steps.push_back({"share:", concat("tercet model share M --name NAME",
                                      detects_cheating(wiring.weakest_protocol) ? " --protocol aby3" : "",
                                      " --cluster ", path("admin.toml"))});
    print("Wrote a trial cluster. Whoever holds the whole folder can act as every party. Next:\n" +
          format_table(steps));
  }
};

struct ModelShare {
  std::string checkpoint;
  std::string name;
  Where where;
  std::vector<std::string> protocols;
  std::optional<std::string> weakest;
  sdk::ShareOptions options;
  PolicyFlags policy_flags;
  bool json = false;

  void declare(Command command) {
    command.required("M", checkpoint, "A Hugging Face id, a folder or a .gguf file");
    command.required("--name NAME", name, "What clients will call it");
    command.flag(
        "--replace", options.replace,
        "Take the place of another model of that name, keeping its tasks, protocols, policy and grants");
    command.flag("--public-weights", options.public_weights,
                 "Give every party the weights themselves, which takes less memory and time. Inputs and "
                 "results stay secret");
    where.declare_clusters(command);
    command.list("--protocol LIST", protocols,
                 "What clients may run it under, of masked (the default), replicated, aby3 and bgw");
    declare_weakest(command, weakest);
    command.list("--tasks LIST", options.tasks,
                 "What to offer, of embed, classify and tag, or of generate and score (default: the head, or "
                 "generate; with public weights, all)");
    policy_flags.declare(command);
    command.flag("--json", json, "Print a JSON object");
  }

  void run() {
    for (const std::string& protocol : protocols) options.protocols.push_back(sdk::parse_protocol(protocol));
    if (weakest) options.weakest_protocol = sdk::parse_protocol(*weakest);
    const std::optional<sdk::Policy> policy = policy_flags.read();
    Terminal terminal;
    const sdk::Client client = where.connect(terminal);
    const sdk::ShareReport report = policy
                                        ? sdk::share_with_policy(client, checkpoint, name, *policy, options)
                                        : client.share(checkpoint, name, options);
    terminal.result(json ? json_line({{"name", name},
                                      {"tasks", report.model.tasks},
                                      {"upload_bytes", report.uploaded_bytes},
                                      {"public_weights", report.model.public_weights},
                                      {"protocols", names_of(report.protocols)}})
                         : concat("Shared ", printable(name),
                                  report.model.public_weights ? " with public weights (" : " (",
                                  byte_size(report.uploaded_bytes),
                                  " uploaded). Clients may: ", join(report.model.tasks, ", "),
                                  ". Protocols: ", join(names_of(report.protocols), ", "), ".\n"));
  }
};

struct ModelPolicy {
  std::string name;
  Where where;
  PolicyFlags policy_flags;
  std::optional<std::string> weakest;
  bool lift = false;
  bool json = false;

  void declare(Command command) {
    command.required("NAME", name,
                     "The name that the model is shared under; with --local, also a checkpoint");
    where.declare_parties(command);
    policy_flags.declare(command);
    command.flag("--lift", lift, "Remove the demand for noise, so that clients get exact results");
    declare_weakest(command, weakest);
    command.flag("--json", json, "Print a JSON object");
  }

  void run() const {
    const std::optional<sdk::Policy> policy = policy_flags.read();
    if (policy && lift) fail(ErrorKind::bad_input, "give --epsilon to set a policy or --lift, not both");
    Terminal terminal;
    const sdk::Client client = where.connect(terminal);
    if (weakest) sdk::set_weakest_protocol(client, name, sdk::parse_protocol(*weakest));
    if (policy || lift) sdk::set_policy(client, name, policy);
    const sdk::PolicyInfo info = sdk::get_policy(client, name);
    terminal.result(json ? json_line(name, info) : to_table(name, info));
  }
};

struct ModelList {
  Where where;
  bool json = false;

  void declare(Command command) {
    where.declare_parties(command);
    command.flag("--json", json, "Print one JSON object a model");
  }

  void run() const {
    Terminal terminal;
    Table table = {{"name", "architecture", "weights", "protocols", "scheme", "stored", "state"}};
    const bool several = where.clusters.size() > 1;
    if (several) table[0].insert(table[0].begin(), "cluster");
    for (const sdk::ModelEntry& model : where.connect(terminal).list_models()) {
      table.push_back({model.name, model.architecture, kind_name(model.public_weights),
                       join(names_of(model.protocols), ","), model.scheme, byte_size(model.stored_bytes),
                       model.problem.empty() ? "ready" : model.problem});
      if (several) table.back().insert(table.back().begin(), model.cluster);
      if (json) {
        print(json_line({{"name", model.name},
                         {"architecture", model.architecture},
                         {"public_weights", model.public_weights},
                         {"scheme", model.scheme},
                         {"protocols", names_of(model.protocols)},
                         {"stored_bytes", model.stored_bytes},
                         {"problem", model.problem},
                         {"cluster", model.cluster}}));
      }
    }
    if (!json) print(format_table(table));
  }
};

struct ModelRemove {
  std::vector<std::string> names;
  std::optional<std::string> flagged_name;
  Where where;

  void declare(Command command) {
    command.rest("NAME", names, "As `tercet model list` shows it");
    command.option("--name NAME", flagged_name, "The same, spelled as for `tercet model share`");
    where.declare_parties(command);
  }

  void run() {
    if (flagged_name) names.push_back(*flagged_name);
    if (names.empty()) fail(ErrorKind::bad_input, "give the name of the model to remove");
    Terminal terminal;
    const sdk::Client client = where.connect(terminal);
    for (const std::string& name : names) {
      client.remove_model(name);
      print(concat("Removed ", printable(name), ".\n"));
    }
  }
};

std::string card_table(const sdk::ModelInfo& model) {
  const std::size_t proven = std::count_if(model.plan.begin(), model.plan.end(),
                                           [](const sdk::TensorFormat& format) { return format.proven; });
  Table table = {
      {"architecture", concat(model.architecture, model.decoder ? ", a decoder" : "")},
      {"shape",
       concat(counted(model.layers, "layer"), ", width ", model.width, ", ", counted(model.heads, "head"),
              model.decoder ? concat(" (", model.key_heads, " of keys and values)") : "")},
      {"vocabulary", concat(model.vocabulary)},
      {model.decoder ? "context" : "most tokens", concat(model.max_tokens)},
      {"tasks", join(model.tasks, ", ")}};
  std::vector<std::string> values = model.labels;
  for (const std::int32_t id : model.stop_ids) values.push_back(concat(id));
  table.push_back({model.decoder ? "stop ids" : "labels", values.empty() ? "none" : join(values, ", ")});
  table.push_back({"weights", kind_name(model.public_weights)});
  if (model.public_weights) table.push_back({"digest", model.public_digest});
  table.push_back(
      {"number plan", concat(proven, " widths proven, ", model.plan.size() - proven, " calibrated")});
  return format_table(table);
}

std::string card_json(const sdk::ModelInfo& model) {
  if (!model.public_weights) return model.json + '\n';
  Json card = Json::parse(model.json);
  card["digest"] = model.public_digest;
  return json_line(card);
}

std::string plan_table(const sdk::ModelInfo& model) {
  Table table = {{"tensor", "kind", "bits", "fraction", "basis"}};
  for (const sdk::TensorFormat& format : model.plan) {
    table.push_back({format.name, format.weight ? "weight" : "value", concat(format.bits),
                     concat(format.fraction_bits), format.proven ? "proven" : "calibrated"});
  }
  return format_table(table);
}

struct ModelInspect {
  std::string model;
  Where where;
  bool json = false;

  void declare(Command command) {
    command.required("M", model, kModelHelp);
    where.declare_public_weights(command, "Show the card that the checkpoint would have with public weights");
    where.declare_clusters(command);
    command.flag("--json", json, "Print the card as JSON, which `tercet bench model --plan` reads");
  }

  void run() const {
    Terminal terminal;
    sdk::ClientOptions options = terminal.callbacks();
    options.public_weights = where.public_weights;
    const sdk::Client client = !where.clusters.empty() ? where.connect(terminal)
                                                       : sdk::Client::clear(sdk::ClearEngine::fixed, options);
    const sdk::ModelInfo info = client.inspect(model);
    // The card comes last, where a terminal still shows it after the long plan.
    terminal.result(json ? card_json(info) : concat(plan_table(info), '\n', card_table(info)));
  }
};

}  // namespace

void add_admin_commands(Command tercet) {
  const Command cluster = tercet.group("cluster", "Set up and check a cluster of three parties");
  add_upkeep_commands(cluster);
  cluster.add<ClusterInit>("init", "Write the keys and configuration of a trial cluster",
                           "tercet cluster init trial --hosts 127.0.0.1:7100,127.0.0.1:7101,127.0.0.1:7102");
  add_status_command(cluster);

  const Command model = tercet.group(
      "model", "Share, list, inspect, verify and remove models, and set their grants and policies");
  model.add<ModelShare>(
      "share", "Split a checkpoint's weights among the parties",
      "tercet model share dslim/bert-base-NER --name names --tasks tag --cluster trial/admin.toml");
  model.add<ModelList>("list", "List the models that the parties hold",
                       "tercet model list --cluster trial/client.toml");
  model.add<ModelInspect>("inspect", "Show a model's public card and number plan",
                          "tercet model inspect google-bert/bert-base-uncased");
  add_verify_command(model);
  model.add<ModelRemove>("remove", "Delete a model's shares",
                         "tercet model remove names --cluster trial/admin.toml");
  add_grant_commands(model, sdk::Kind::model);
  model.add<ModelPolicy>("policy",
                         "Show, set or lift the least noise and the weakest protocol that a model allows",
                         "tercet model policy sentiment --epsilon 3 --delta 1e-5 --budget-epsilon 10 "
                         "--cluster trial/admin.toml");
}

}  // namespace tercet
