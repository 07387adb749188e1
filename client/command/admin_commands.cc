#include <algorithm>

#include "client/cluster.h"
#include "client/command/commands.h"
#include "client/command/json.h"
#include "client/command/noise_flags.h"
#include "client/command/privacy_output.h"
#include "client/command/text.h"
#include "client/command/where.h"
#include "core/error.h"

namespace tercet {
namespace {

using Table = std::vector<std::vector<std::string>>;

std::vector<std::string> names_of(const std::vector<sdk::Protocol>& protocols) {
  std::vector<std::string> names(protocols.size());
  std::ranges::transform(protocols, names.begin(), sdk::protocol_name);
  return names;
}

void declare_weakest(Command command, std::optional<std::string>& name) {
  command.option("--weakest-protocol NAME", name,
                 "aby3 makes the parties refuse the other three protocols; any of those allows all");
}

struct ClusterInit {
  std::string folder;
  std::vector<std::string> hosts;
  std::optional<std::string> link;
  std::optional<std::string> weakest;

  void declare(Command command) {
    command.required("DIR", folder, "Where to write keys, certificates and configuration");
    command.list("--hosts H0:P0,H1:P1,H2:P2", hosts, "The addresses of the three parties");
    command.choice("--link", link, {"lan", "wan"},
                   "What joins the parties: wan sends more to save rounds (default: lan)");
    declare_weakest(command, weakest);
  }

  void run() const {
    if (hosts.size() != kParties) {
      fail(ErrorKind::bad_input, "--hosts needs three addresses, as H0:P0,H1:P1,H2:P2, and has ",
           hosts.size());
    }
    const Protocol least = parse_protocol(weakest.value_or("masked"));
    init_cluster(folder, {hosts[0], hosts[1], hosts[2]}, link == "wan" ? LinkKind::wan : LinkKind::lan,
                 least);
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
                                      detects_cheating(least) ? " --protocol aby3" : "", " --cluster ",
                                      path("admin.toml"))});
    print("Wrote a trial cluster. Whoever holds the whole folder can act as every party. Next:\n" +
          format_table(steps));
  }
};

std::string describe_cache(const sdk::CacheInfo& cache) {
  if (cache.bytes == 0) return "";
  return concat(counted(cache.pages, "page"), " (", byte_size(cache.used_bytes), " of ",
                byte_size(cache.bytes), "), ", cache.running, " running, ", cache.waiting, " waiting");
}

std::string describe_pool(const sdk::PoolInfo& pool) {
  if (pool.bytes == 0) return "";
  return concat("; ", pool.ready, " prepared (", byte_size(pool.used_bytes), " of ", byte_size(pool.bytes),
                ")");
}

struct ClusterStatus {
  Where where;
  bool json = false;

  void declare(Command command) {
    where.declare_parties(command);
    command.flag("--json", json, "Print one JSON object a party");
  }

  void run() const {
    Terminal terminal;
    const std::vector<sdk::PartyInfo> parties = where.connect(terminal).status();
    Table table = {{"party", "address", "state", "device", "version", "protocols", "cache"}};
    std::vector<std::string> not_ready;
    for (std::size_t index = 0; index < parties.size(); ++index) {
      const sdk::PartyInfo& party = parties[index];
      table.push_back({concat(index), party.address, party.ready ? "ready" : "not ready", party.device,
                       party.version,
                       party.version.empty()                           ? ""
                       : party.weakest_protocol == sdk::Protocol::aby3 ? "aby3"
                                                                       : "any",
                       describe_cache(party.cache) + describe_pool(party.pool)});
      if (!party.ready) {
        terminal.say("warning", party.problem);
        not_ready.push_back(concat("party ", index));
      }
      if (json) {
        print(json_line({{"party", index},
                         {"address", party.address},
                         {"ready", party.ready},
                         {"device", party.device},
                         {"version", party.version},
                         {"problem", party.problem},
                         {"weakest_protocol", sdk::protocol_name(party.weakest_protocol)},
                         {"cache",
                          {{"pages", party.cache.pages},
                           {"used_bytes", party.cache.used_bytes},
                           {"bytes", party.cache.bytes},
                           {"running", party.cache.running},
                           {"waiting", party.cache.waiting}}},
                         {"pool",
                          {{"ready", party.pool.ready},
                           {"used_bytes", party.pool.used_bytes},
                           {"bytes", party.pool.bytes}}}}));
      }
    }
    if (!json) print(format_table(table));
    if (!not_ready.empty()) fail(ErrorKind::unavailable, "not ready: ", join(not_ready, ", "));
  }
};

struct ModelShare {
  std::string checkpoint;
  std::string name;
  std::string cluster;
  std::vector<std::string> protocols;
  std::optional<std::string> weakest;
  sdk::ShareOptions options;
  PolicyFlags policy_flags;
  bool json = false;

  void declare(Command command) {
    command.required("M", checkpoint, "A Hugging Face id, a folder or a .gguf file");
    command.required("--name NAME", name, "What clients will call it; replaces any model of that name");
    command.required("--cluster FILE", cluster, "The cluster's admin.toml");
    command.list("--protocol LIST", protocols,
                 "What clients may run it under, of masked (the default), replicated, aby3 and bgw");
    declare_weakest(command, weakest);
    command.list("--tasks LIST", options.tasks,
                 "Allow only these of embed, classify and tag, or of generate and score (logits)");
    policy_flags.declare(command);
    command.flag("--json", json, "Print a JSON object");
  }

  void run() {
    if (protocols.empty()) protocols = {weakest == "aby3" ? "aby3" : "masked"};
    for (const std::string& protocol : protocols) options.protocols.push_back(sdk::parse_protocol(protocol));
    std::ranges::sort(options.protocols);
    options.protocols.erase(std::ranges::unique(options.protocols).begin(), options.protocols.end());
    if (weakest) options.weakest_protocol = sdk::parse_protocol(*weakest);
    const std::optional<sdk::Policy> policy = policy_flags.read();
    Terminal terminal;
    const sdk::Client client = sdk::Client::connect(cluster, terminal.callbacks());
    const sdk::ShareReport report = policy
                                        ? sdk::share_with_policy(client, checkpoint, name, *policy, options)
                                        : client.share(checkpoint, name, options);
    terminal.result(json ? json_line({{"name", name},
                                      {"tasks", report.model.tasks},
                                      {"upload_bytes", report.uploaded_bytes},
                                      {"protocols", names_of(options.protocols)}})
                         : concat("Shared ", printable(name), " (", byte_size(report.uploaded_bytes),
                                  " uploaded). Clients may: ", join(report.model.tasks, ", "),
                                  ". Protocols: ", join(names_of(options.protocols), ", "), ".\n"));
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
    Table table = {{"name", "architecture", "protocols", "scheme", "stored", "state"}};
    for (const sdk::ModelEntry& model : where.connect(terminal).list_models()) {
      table.push_back({model.name, model.architecture, join(names_of(model.protocols), ","), model.scheme,
                       byte_size(model.stored_bytes), model.problem.empty() ? "ready" : model.problem});
      if (json) {
        print(json_line({{"name", model.name},
                         {"architecture", model.architecture},
                         {"scheme", model.scheme},
                         {"protocols", names_of(model.protocols)},
                         {"stored_bytes", model.stored_bytes},
                         {"problem", model.problem}}));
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
  table.push_back(
      {"number plan", concat(proven, " widths proven, ", model.plan.size() - proven, " calibrated")});
  return format_table(table);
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
  std::optional<std::string> cluster;
  bool json = false;

  void declare(Command command) {
    command.required("M", model, kModelHelp);
    command.option("--cluster FILE", cluster, "Ask this cluster");
    command.flag("--json", json, "Print the card as JSON, which `tercet bench model --plan` reads");
  }

  void run() const {
    Terminal terminal;
    const sdk::Client client = cluster ? sdk::Client::connect(*cluster)
                                       : sdk::Client::clear(sdk::ClearEngine::fixed, terminal.callbacks());
    const sdk::ModelInfo info = client.inspect(model);
    // The card comes last, where a terminal still shows it after the long plan.
    terminal.result(json ? info.json + '\n' : concat(plan_table(info), '\n', card_table(info)));
  }
};

}  // namespace

void add_admin_commands(Command tercet) {
  const Command cluster = tercet.group("cluster", "Set up and check a cluster of three parties");
  cluster.add<ClusterInit>("init", "Write the keys and configuration of a trial cluster",
                           "tercet cluster init trial --hosts 127.0.0.1:7100,127.0.0.1:7101,127.0.0.1:7102");
  cluster.add<ClusterStatus>("status", "Show each party's state; succeeds if all three are ready",
                             "tercet cluster status --cluster trial/client.toml");

  const Command model =
      tercet.group("model", "Share, list, inspect and remove models, and set their policies");
  model.add<ModelShare>(
      "share", "Split a checkpoint's weights among the parties",
      "tercet model share dslim/bert-base-NER --name names --tasks tag --cluster trial/admin.toml");
  model.add<ModelList>("list", "List the models that the parties hold",
                       "tercet model list --cluster trial/client.toml");
  model.add<ModelInspect>("inspect", "Show a model's public card and number plan",
                          "tercet model inspect google-bert/bert-base-uncased");
  model.add<ModelRemove>("remove", "Delete a model's shares",
                         "tercet model remove names --cluster trial/admin.toml");
  model.add<ModelPolicy>("policy",
                         "Show, set or lift the least noise and the weakest protocol that a model allows",
                         "tercet model policy sentiment --epsilon 3 --delta 1e-5 --budget-epsilon 10 "
                         "--cluster trial/admin.toml");
}

}  // namespace tercet
