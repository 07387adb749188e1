#include "tercet/privacy.h"

#include "client/python/binding.h"

namespace tercet::python {
namespace {

using Client = Handle<sdk::Client>;
using Collection = Handle<sdk::Collection>;
using Stop = std::stop_source;
using python::to_dict;

py::dict to_dict(const sdk::Budget& budget) {
  return py::dict("epsilon"_a = budget.total.epsilon, "delta"_a = budget.total.delta,
                  "spent"_a = budget.spent, "affordable"_a = budget.affordable,
                  "releases"_a = budget.releases);
}

py::dict describe(const sdk::CollectionInfo& info) {
  const sdk::CollectionOptions& options = info.options;
  return py::dict(
      "name"_a = info.name, "model"_a = info.model, "records"_a = info.records, "tokens"_a = options.tokens,
      "max_per_subject"_a = options.max_per_subject,
      "statistics"_a = to_list(options.statistics, [](auto each) { return static_cast<int>(each); }),
      "searchable"_a = options.searchable, "budget"_a = to_dict(info.budget), "problem"_a = info.problem);
}

Collection create(const Client& client, const Stop& stop, const std::string& name, const std::string& model,
                  double epsilon, double delta, const py::dict& given) {
  sdk::CollectionOptions options;
  std::vector<int> statistics;
  read(given, "tokens", options.tokens);
  read(given, "statistics", statistics);
  read(given, "max_per_subject", options.max_per_subject);
  read(given, "searchable", options.searchable);
  for (const int each : statistics) options.statistics.push_back(static_cast<sdk::Statistic>(each));
  return Collection(released(stop, client, [&](auto& open) {
    return sdk::Collection::create(open, name, model, {epsilon, delta}, options);
  }));
}

/// `ids` may be empty.
std::vector<sdk::Contribution> to_contributions(const Texts& texts, const std::vector<std::string>& ids,
                                                const std::vector<std::string>& subjects) {
  std::vector<sdk::Contribution> records;
  for (sdk::Record& record : to_records(texts))
    records.push_back(
        {std::move(record), ids.empty() ? "" : ids.at(records.size()), subjects.at(records.size())});
  return records;
}

/// What became of each record, in the order of sdk::Added.
std::vector<int> add(const Collection& collection, const Stop& stop, const Texts& texts,
                     const std::vector<std::string>& ids, const std::vector<std::string>& subjects,
                     const py::dict& given) {
  const sdk::RunOptions options = to_run_options(given);
  sdk::Consent consent;
  read(given, "max_epsilon", consent.max_epsilon);
  read(given, "max_delta", consent.max_delta);
  read(given, "allow_search", consent.allow_search);
  read(given, "allow_recreated", consent.allow_recreated);
  const std::vector<sdk::Contribution> records = to_contributions(texts, ids, subjects);
  std::vector<int> outcomes;
  const auto note = [&](std::size_t, sdk::Added outcome) { outcomes.push_back(static_cast<int>(outcome)); };
  released(stop, collection, [&](auto& open) { open.add(records, note, options, consent); });
  return outcomes;
}

py::dict release(const Collection& collection, const Stop& stop, int statistic, double epsilon, double delta,
                 const py::dict& given) {
  sdk::ReleaseOptions options;
  read(given, "request_id", options.request_id);
  read(given, "clip", options.clipping.clip);
  read(given, "cap", options.cap);
  read(given, "repeats", options.repeats);
  read(given, "query", options.query);
  read(given, "public_query", options.public_query);
  read(given, "temperature", options.temperature);
  read(given, "saturation", options.saturation);
  const sdk::Release result = released(stop, collection, [&](auto& open) {
    return open.release(static_cast<sdk::Statistic>(statistic), {epsilon, delta}, options);
  });
  const auto count = [](const sdk::Count& each) { return py::make_tuple(py::bytes(each.text), each.count); };
  return py::dict("counts"_a = to_list(result.counts, count), "threshold"_a = result.threshold,
                  "embedding"_a = result.embedding, "noise_std"_a = result.privacy.noise_std,
                  "records"_a = result.records, "repeated"_a = result.repeated,
                  "request_id"_a = result.request_id, "budget"_a = to_dict(result.budget),
                  "cost"_a = to_dict(result.cost));
}

py::dict search(const Collection& collection, const Stop& stop, const std::string& query, int top_k,
                bool truncate) {
  const sdk::Matches found = released(stop, collection, [&](auto& open) {
    return open.search(query, {top_k, truncate});
  });
  return py::dict("ids"_a = to_list(found.matches, std::mem_fn(&sdk::Match::id)),
                  "scores"_a = to_list(found.matches, std::mem_fn(&sdk::Match::score)),
                  "records"_a = found.records, "cost"_a = to_dict(found.cost));
}

py::tuple compose(const Stop& stop,
                  const std::vector<std::tuple<int, double, double, double, std::uint64_t>>& given,
                  double delta) {
  std::vector<sdk::Mechanism> mechanisms;
  mechanisms.reserve(given.size());
  for (const auto& [kind, scale, sensitivity, rate, count] : given)
    mechanisms.push_back({static_cast<sdk::Mechanism::Kind>(kind), scale, sensitivity, rate, count});
  const sdk::Composition bounds = released(stop, [&] { return sdk::compose(mechanisms, delta); });
  return py::make_tuple(bounds.pld, bounds.rdp, bounds.basic);
}

}  // namespace

void bind_privacy(py::module_& module) {
  module.def("calibrate", [](double epsilon, double delta, double sensitivity) {
    return sdk::calibrate({epsilon, delta}, sensitivity);
  });
  module.def("compose", compose);
  module.def("list_collections", [](const Client& client, const Stop& stop) {
    return to_list(released(stop, client, sdk::list_collections), describe);
  });
  module.def("delete_collection", [](const Client& client, const Stop& stop, const std::string& name) {
    released(stop, client, [&](auto& open) { sdk::delete_collection(open, name); });
  });
  py::class_<Collection>(module, "Collection")
      .def_static("create", create)
      .def_static("open",
                  [](const Client& client, const Stop& stop, const std::string& name) {
                    return Collection(released(
                        stop, client, [&](auto& open) { return sdk::Collection::open(open, name); }));
                  })
      .def("close", &Collection::close)
      .def("info",
           [](const Collection& collection, const Stop& stop) {
             return describe(released(stop, collection, std::mem_fn(&sdk::Collection::info)));
           })
      .def("add", add)
      .def("derive_ids",
           [](const Collection& collection, const Stop& stop, const Texts& texts,
              const std::vector<std::string>& subjects) {
             const std::vector<sdk::Contribution> records = to_contributions(texts, {}, subjects);
             return released(stop, collection, [&](auto& open) { return open.derive_ids(records); });
           })
      .def("remove",
           [](const Collection& collection, const Stop& stop, const std::vector<std::string>& ids,
              const std::vector<std::string>& subjects, bool all_contributors) {
             return released(stop, collection,
                             [&](auto& open) { return open.remove(ids, subjects, {all_contributors}); });
           })
      .def("release", release)
      .def("search", search);
}

}  // namespace tercet::python
