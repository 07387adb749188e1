#include "tools/command/privacy/privacy_output.h"

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "tools/command/text.h"

namespace tercet {
namespace {

using Exact = nlohmann::ordered_json;
using Table = std::vector<std::vector<std::string>>;

std::string line_of(const Exact& object) {
  return object.dump(/*indent=*/-1, ' ', /*ensure_ascii=*/true, Exact::error_handler_t::replace) + '\n';
}

/// To four decimals: what is spent is never shown too small, nor what is left too large.
std::string spent(const sdk::Budget& budget) {
  const double shown = std::ceil(budget.spent * 1e4) / 1e4;
  return decimal(shown, 4);
}

std::string affordable(const sdk::Budget& budget) {
  return decimal(std::floor(budget.affordable * 1e4) / 1e4, 4);
}

std::vector<std::string> names_of(const std::vector<sdk::Statistic>& statistics) {
  std::vector<std::string> names;
  names.reserve(statistics.size());
  for (const sdk::Statistic each : statistics)
    names.push_back(statistic_names().at(static_cast<std::size_t>(each)));
  return names;
}

void add_rows(Table& table, const sdk::Budget& budget) {
  table.push_back({"budget", describe(budget.total)});
  table.push_back({"spent", concat("epsilon ", spent(budget), ", in ", counted(budget.releases, "release"))});
  table.push_back({"affordable", budget.affordable > 0
                                     ? concat("one more release at epsilon ", affordable(budget))
                                     : "nothing"});
}

Exact to_json(const sdk::Promise& promise) {
  return {{"epsilon", promise.epsilon}, {"delta", promise.delta}};
}

Exact to_json(const sdk::Budget& budget) {
  Exact object = to_json(budget.total);
  object["spent"] = budget.spent;
  object["affordable"] = budget.affordable;
  object["releases"] = budget.releases;
  return object;
}

Exact to_json(const sdk::Privacy& privacy) {
  Exact object = to_json(privacy.promise);
  object["noise_std"] = privacy.truth ? Exact() : Exact(privacy.noise_std);
  if (!privacy.deviations.empty()) object["deviations"] = privacy.deviations;
  if (privacy.truth) object["truth"] = *privacy.truth;
  return object;
}

}  // namespace

std::vector<std::string> statistic_names() {
  return {"labels", "mean", "terms", "attention"};
}

std::string describe(const sdk::Promise& promise) {
  return concat("epsilon ", promise.epsilon, ", delta ", promise.delta);
}

std::string describe(const sdk::Privacy& privacy) {
  if (privacy.truth) {
    return concat("epsilon ", privacy.promise.epsilon, "; the chance that a label is the model's is ",
                  *privacy.truth);
  }
  return concat(describe(privacy.promise), "; the noise has a standard deviation of ", privacy.noise_std,
                privacy.deviations.empty() ? "" : " on average");
}

std::string describe(const sdk::Budget& budget) {
  return concat(
      "epsilon ", spent(budget), " of ", budget.total.epsilon, " is spent, and ",
      budget.affordable > 0 ? "one more release can have " + affordable(budget) : "nothing is left");
}

std::string to_table(const std::string& model, const sdk::PolicyInfo& info) {
  const bool any_protocol = info.weakest_protocol == sdk::Protocol::masked;
  if (!info.policy && any_protocol)
    return concat(printable(model), " has no policy: clients may have exact results.\n");
  Table table = {{"model", model},
                 {"floor", info.policy ? describe(info.policy->floor) + ", for each record"
                                       : "none, so clients may have exact results"}};
  if (info.budget) {
    add_rows(table, *info.budget);
    table[2].back() += ", for each client; yours follows";
  } else if (info.policy) {
    table.push_back({"budget", "none, so a client can average the noise away by asking again"});
  }
  if (!any_protocol)
    table.push_back({"protocol", "none weaker than " + sdk::protocol_name(info.weakest_protocol)});
  return format_table(table);
}

std::string to_table(const sdk::CollectionInfo& collection) {
  const sdk::CollectionOptions& options = collection.options;
  Table table = {
      {"collection", collection.name},
      {"model", collection.model},
      {"protocol", sdk::protocol_name(collection.protocol)},
      {"statistics", join(names_of(options.statistics), ", ")},
      {"records", concat(collection.records, ", padded to ", options.tokens.value_or(0), " tokens")},
      {"promise", options.max_per_subject
                      ? "for each subject, of at most " + counted(*options.max_per_subject, "record")
                      : "for each record"}};
  if (options.searchable)
    table.push_back({"searchable", concat("by \"", collection.searcher, "\", from whom it hides nothing")});
  add_rows(table, collection.budget);
  return format_table(table);
}

std::string to_table(const std::vector<sdk::CollectionInfo>& collections, bool with_clusters) {
  Table table = {{"name", "model", "protocol", "records", "statistics", "epsilon", "spent", "state"}};
  if (with_clusters) table[0].emplace_back("cluster");
  for (const sdk::CollectionInfo& each : collections) {
    table.push_back(
        {each.name, each.model, sdk::protocol_name(each.protocol), concat(each.records),
         join(names_of(each.options.statistics), ",") + (each.options.searchable ? ",search" : ""),
         concat(each.budget.total.epsilon), spent(each.budget),
         each.problem.empty() ? "ready" : each.problem});
    if (with_clusters) table.back().push_back(each.cluster);
  }
  return format_table(table);
}

std::string json_line(const sdk::Noised& result, const std::string& field, std::size_t row,
                      const std::optional<std::string>& id) {
  Exact object;
  if (result.score || result.privacy.truth) object["label"] = result.label;
  if (result.score) object["score"] = *result.score;
  if (!result.values.empty()) object[field] = result.values;
  object["privacy"] = to_json(result.privacy);
  object["row"] = row;
  if (id) object["id"] = *id;
  return line_of(object);
}

std::string json_line(const std::string& model, const sdk::PolicyInfo& info) {
  return line_of({{"model", model},
                  {"floor", info.policy ? to_json(info.policy->floor) : Exact()},
                  {"budget", info.budget ? to_json(*info.budget) : Exact()},
                  {"weakest_protocol", sdk::protocol_name(info.weakest_protocol)}});
}

std::string json_line(const sdk::CollectionInfo& collection) {
  const sdk::CollectionOptions& options = collection.options;
  return line_of({{"name", collection.name},
                  {"model", collection.model},
                  {"statistics", names_of(options.statistics)},
                  {"tokens", options.tokens.value_or(0)},
                  {"max_per_subject", options.max_per_subject ? Exact(*options.max_per_subject) : Exact()},
                  {"records", collection.records},
                  {"budget", to_json(collection.budget)},
                  {"problem", collection.problem},
                  {"protocol", sdk::protocol_name(collection.protocol)},
                  {"cluster", collection.cluster},
                  {"searchable", options.searchable},
                  {"searcher", options.searchable ? Exact(collection.searcher) : Exact()}});
}

std::string json_line(sdk::Statistic statistic, const sdk::Release& release) {
  Exact object;
  if (statistic == sdk::Statistic::labels) {
    // Labels that share a name share a count.
    Exact& counts = object["counts"] = Exact::object();
    for (const sdk::Count& label : release.counts)
      counts[label.text] = counts.value(label.text, 0.0) + label.count;
  } else if (statistic == sdk::Statistic::terms) {
    Exact& terms = object["terms"] = Exact::array();
    for (const sdk::Count& term : release.counts) {
      terms.push_back({{"text", term.text}, {"id", term.id}, {"count", term.count}});
    }
  } else {
    object["embedding"] = release.embedding;
  }
  if (release.embedding.empty()) object["threshold"] = release.threshold;
  if (statistic == sdk::Statistic::attention) object["weight"] = release.weight;
  object["privacy"] = to_json(release.privacy);
  object["records"] = release.records;
  object["repeated"] = release.repeated;
  object["request_id"] = release.request_id;
  object["budget"] = to_json(release.budget);
  return line_of(object);
}

std::string status_line(const std::string& id, std::string_view status, std::optional<std::size_t> row,
                        const std::optional<std::string>& file) {
  Exact object = {{"id", id}, {"status", status}};
  if (row) object["row"] = *row;
  if (file) object["file"] = *file;
  return line_of(object);
}

}  // namespace tercet
