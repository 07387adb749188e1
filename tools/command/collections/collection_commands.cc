#include <algorithm>

#include "core/error.h"
#include "tools/command/admin/grant_commands.h"
#include "tools/command/collections/collection_command.h"
#include "tools/command/commands.h"
#include "tools/command/interrupt.h"
#include "tools/command/json.h"
#include "tools/command/privacy/noise_flags.h"
#include "tools/command/privacy/privacy_output.h"
#include "tools/command/text.h"

namespace tercet {
namespace {

constexpr int kShownTerms = 20;

sdk::Statistic to_statistic(const std::string& name) {
  const std::vector<std::string> names = statistic_names();
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) {
    fail(ErrorKind::bad_input, "unknown statistic \"", name, "\" (known: ", join(names, ", "), ")");
  }
  return static_cast<sdk::Statistic>(found - names.begin());
}

struct Create : CollectionCommand {
  std::string model;
  sdk::Promise budget;
  sdk::CollectionOptions options;
  std::vector<std::string> statistics;

  void declare(Command command) {
    declare_collection(command);
    command.required("--model M", model, kModelHelp);
    command.required("--epsilon E", budget.epsilon, "The privacy loss of all releases together, for good");
    command.required("--delta D", budget.delta, "The chance of exceeding it, such as 1e-5");
    command.count("--tokens N", options.tokens,
                  "The length that every record is padded to (default: 128, or the model's limit)");
    command.list("--statistics LIST", statistics,
                 "Which of labels, mean, terms and attention to allow (default: all but terms)");
    command.count("--max-per-subject N", options.max_per_subject,
                  "Make the promise for subjects, such as patients, with at most N records each");
    command.flag("--searchable", options.searchable,
                 "Let you search it, without noise. It hides nothing from you, so contributors must agree");
  }

  void run() {
    for (const std::string& statistic : statistics) options.statistics.push_back(to_statistic(statistic));
    const sdk::CollectionInfo info = sdk::Collection::create(connect(), name, model, budget, options).info();
    if (where.clusters.size() > 1) terminal.say("note", "it lives in the trio of " + info.cluster);
    terminal.result(json ? json_line(info) : to_table(info));
  }
};

struct Release : CollectionCommand {
  std::string statistic_name;
  sdk::Promise promise;
  std::optional<std::string> request_id;
  std::optional<std::string> query;
  ClippingFlags clipping;
  sdk::ReleaseOptions options;
  std::optional<int> top;
  bool all = false;

  void declare(Command command) {
    declare_collection(command);
    command.required("--statistic labels|mean|terms|attention", statistic_name, "What to release");
    command.required("--epsilon E", promise.epsilon,
                     "The privacy loss of this release, which the budget pays for");
    command.required("--delta D", promise.delta, "The chance of exceeding it, such as 1e-5");
    command.option("--request-id ID", request_id, "Repeating an id gives the same answer again, free");
    clipping.declare(command, /*has_labels=*/false);
    command.count("--cap N", options.cap, "For terms: count only so many tokens of a record (default: 32)");
    command.count("--repeats N", options.repeats,
                  "For terms: count a token so often in a record at most (default: 1)");
    command.count("--top N", top, "For terms: print the N largest counts (default: 20, and all with --json)");
    command.flag("--all", all, "For terms: print every count");
    command.option("--query TEXT", query, "For attention: what records are compared to");
    command.flag("--public-query", options.public_query,
                 "For attention: show the parties the query, so that any key can repeat its --request-id");
    command.number("--temperature T", options.temperature,
                   "For attention: a weight falls by e for each T of cosine (default: 0.1)");
    command.number("--saturation S", options.saturation,
                   "For attention: the cosine from which a record counts fully (default: 0.5)");
  }

  void run() {
    const sdk::Statistic statistic = to_statistic(statistic_name);
    if ((top || all) && statistic != sdk::Statistic::terms)
      fail(ErrorKind::bad_input, "--top and --all are for the statistic terms");
    if (top && all) fail(ErrorKind::bad_input, "give --top N or --all, not both");
    if (request_id == "")
      fail(ErrorKind::bad_input, "--request-id is empty. Give an id, or leave the flag out.");
    options.request_id = request_id.value_or("");
    options.query = query.value_or("");
    options.clipping = clipping.read();

    const sdk::Collection collection = open();
    const std::stop_source pressed;
    const std::stop_callback explain(pressed.get_token(), [&] {
      terminal.say("note",
                   "waiting for the answer, which may be charged already. If you press Ctrl-C again, "
                   "the same command fetches it later.");
    });
    const Interrupt interrupt(pressed);
    sdk::Release release = collection.release(statistic, promise, options);
    const std::size_t clear =
        std::count_if(release.counts.begin(), release.counts.end(),
                      [&](const sdk::Count& each) { return each.count > release.threshold; });
    if (statistic == sdk::Statistic::terms && (top || (!all && !json))) {
      release.counts.resize(std::min<std::size_t>(release.counts.size(), top.value_or(kShownTerms)));
    }
    terminal.result(json ? json_line(statistic, release) : to_text(statistic, release));

    if (statistic == sdk::Statistic::terms) {
      terminal.say("note", concat(counted(clear, "count"), " above ", decimal(release.threshold, 1),
                                  ". The others could be noise alone."));
    }
    if (statistic == sdk::Statistic::attention) {
      terminal.say("note",
                   concat("the records' weights add up to ", decimal(release.weight, 1), ", with noise"));
    }
    if (release.repeated)
      terminal.say("note", "this is the stored answer for that request id, and cost nothing");
    terminal.say("privacy", concat(counted(release.records, "record"), ", ", describe(release.privacy)));
    terminal.say("budget", describe(release.budget));
    terminal.say("cost", describe_cost(release.cost));
    if (interrupt.happened()) throw Interrupted();
  }

  static std::string to_text(sdk::Statistic statistic, const sdk::Release& release) {
    if (!release.embedding.empty()) return number_line(release.embedding);
    std::vector<std::vector<std::string>> table = {
        {statistic == sdk::Statistic::terms ? "term" : "label", "count", "stands out"}};
    for (const sdk::Count& each : release.counts) {
      table.push_back({each.text, decimal(each.count, 1), each.count > release.threshold ? "yes" : "no"});
    }
    return format_table(table);
  }
};

struct Search : CollectionCommand {
  std::string query;
  std::optional<int> top_k;
  sdk::SearchOptions options;

  void declare(Command command) {
    declare_collection(command);
    command.required("--query TEXT", query, "What to look for. No party sees it");
    command.count("--top-k K", top_k, "How many records to find, up to 256 (default: 10)");
    command.flag("--truncate", options.truncate, "Cut a query that is too long, instead of stopping");
  }

  void run() {
    options.top_k = top_k.value_or(options.top_k);
    const sdk::Matches found = open().search(query, options);
    std::vector<std::vector<std::string>> table = {{"rank", "score", "id"}};
    for (const sdk::Match& match : found.matches) {
      if (json)
        terminal.result(json_line({{"id", match.id}, {"score", match.score}, {"rank", table.size()}}));
      table.push_back({concat(table.size()), decimal(match.score, 4), match.id});
    }
    if (!json) terminal.result(format_table(table));
    terminal.say("cost", concat(describe_cost(found.cost), ", to search ", counted(found.records, "record")));
  }
};

struct Budget : CollectionCommand {
  void declare(Command command) { declare_collection(command); }

  void run() {
    const sdk::CollectionInfo info = open().info();
    terminal.result(json ? json_line(info) : to_table(info));
  }
};

struct List : CollectionCommand {
  void declare(Command command) { declare_where(command); }

  void run() {
    const std::vector<sdk::CollectionInfo> collections = sdk::list_collections(connect());
    if (!json) return terminal.result(to_table(collections, where.clusters.size() > 1));
    for (const sdk::CollectionInfo& collection : collections) terminal.result(json_line(collection));
  }
};

struct Delete : CollectionCommand {
  void declare(Command command) { declare_collection(command); }

  void run() {
    sdk::delete_collection(connect(), name);
    terminal.result(json ? status_line(name, "deleted")
                         : concat("Deleted ", printable(name), " and its records.\n"));
  }
};

}  // namespace

void CollectionCommand::declare_collection(Command command) {
  command.required("NAME", name, "The collection's name");
  declare_where(command);
}

void CollectionCommand::declare_where(Command command) {
  where.declare_parties(command);
  command.option("--clear ENGINE", where.clear, "Refused: a collection needs parties");
  where.declare_engine(command);
  command.flag("--json", json, "Print JSON, one object a line");
}

sdk::Client CollectionCommand::connect() {
  if (where.clear) {
    fail(ErrorKind::bad_input,
         "a collection is kept by parties, and --clear has none. Use --local or --cluster FILE.");
  }
  return where.connect(terminal);
}

void add_collection_commands(Command tercet) {
  const Command group =
      tercet.group("collection", "Gather texts from many clients, for noised statistics or private search");
  group.add<Create>("create", "Make a collection, with its privacy budget",
                    "tercet collection create reviews --model sentiment --epsilon 3 --delta 1e-5 --cluster "
                    "trial/admin.toml");
  add_record_commands(group);
  group.add<Release>("release", "Spend some of the budget on a noised statistic",
                     "tercet collection release reviews --statistic labels --epsilon 1 --delta 1e-5 "
                     "--cluster trial/admin.toml");
  group.add<Search>(
      "search", "Find the records most like a secret query, as a searchable collection's owner",
      "tercet collection search notes --query \"chest pain\" --top-k 5 --cluster trial/owner.toml");
  add_grant_commands(group, sdk::Kind::collection);
  group.add<Budget>("budget", "Show what a collection holds, has spent and can afford",
                    "tercet collection budget reviews --cluster trial/admin.toml");
  group.add<List>("list", "List the collections", "tercet collection list --cluster trial/client.toml");
  group.add<Delete>("delete", "Delete a collection and all its records",
                    "tercet collection delete reviews --cluster trial/admin.toml");
}

}  // namespace tercet
