// Cluster's calls for noised results, policies and collections.

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "api/privacy_wire.h"
#include "client/cluster/collection_call.h"
#include "client/cluster/keyed_hash.h"
#include "client/cluster/query_text.h"
#include "client/cluster/setting.h"
#include "client/cluster/state.h"

namespace tercet {
namespace {

template <class Message>
using Three = std::array<Message, kParties>;

template <class Message>
Three<Message> for_all(const Message& message) {
  return {message, message, message};
}

/// For a call that a second attempt could charge twice, or whose answer it would change.
template <class Reply, class Request>
Three<Reply> ask_once(Dialer& dialer, const Method& method, const Three<Request>& requests,
                      Protocol protocol = Protocol::masked) {
  return ask_all<Reply>(dialer.live_connections(), method, requests, protocol);
}

/// Of what three parties say, a value that lies between those of any two. One liar cannot move it outside
/// what the honest two said, even with a NaN.
double middle(const Three<double>& said) {
  return std::fmax(std::fmin(said[0], said[1]), std::fmin(std::fmax(said[0], said[1]), said[2]));
}

/// A party that missed a debit, or was restored from a backup, has recorded less than the others. So this is
/// the most that any has, unless one may lie.
privacy::Spending settle(const Three<v1::Spending>& said, Protocol protocol) {
  const auto of = [&](auto field) {
    Three<double> values{};
    std::ranges::transform(said, values.begin(), field);
    return detects_cheating(protocol) ? middle(values) : std::ranges::max(values);
  };
  return {{of(&v1::Spending::shift_squared), of(&v1::Spending::pure_epsilon), of(&v1::Spending::samples)},
          static_cast<std::uint64_t>(std::fmin(of(&v1::Spending::releases), 0x1p53))};
}

NoisedResult read_result(const privacy::ReleasePlan& plan, const Three<v1::NoisedReply>& replies,
                         Protocol protocol, std::uint64_t own_bytes) {
  NoisedResult result = {.records = replies[0].records(), .repeated = replies[0].repeated()};
  Three<v1::RunReply> parts;
  Three<ResultShare> shares;
  for (int party = 0; party < kParties; ++party) {
    const v1::NoisedReply& reply = replies.at(party);
    if (reply.records() != result.records || reply.repeated() != result.repeated ||
        reply.spending().SerializeAsString() != replies[0].spending().SerializeAsString()) {
      fail(ErrorKind::cheating, "parties 0 and ", party, " answered different releases");
    }
    const v1::RunReply& part = parts.at(party) = reply.result();
    shares.at(party) = {part.bits(), part.fraction(), {part.words().begin(), part.words().end()}};
    own_bytes += part.words_size() * sizeof(std::uint64_t);
  }
  result.spending = read_spending(replies[0].spending());
  result.answer = plan.read(compare_copies(std::move(shares), protocol), result.records);
  result.traffic = total_traffic(parts, own_bytes);
  return result;
}

/// What each party says of one collection.
using Entries = Three<std::optional<v1::CollectionEntry>>;

/// Every collection, or the one of this name. Only party 0 is asked for a card.
std::map<std::string, Entries> describe_collections(Dialer& dialer, const std::string& name = {},
                                                    bool with_card = false) {
  Three<v1::DescribeRequest> requests;
  for (v1::DescribeRequest& request : requests) request.set_name(name);
  requests[0].set_with_card(with_card);
  auto replies = dialer.with_connections([&](const Connections& connections) {
    return ask_all<v1::CollectionsReply>(connections, kDescribeCollectionsMethod, requests);
  });
  std::map<std::string, Entries> collections;
  for (int party = 0; party < kParties; ++party) {
    if (const std::string& damage = replies.at(party).damage(); !damage.empty())
      fail(ErrorKind::refused, "party ", party, " cannot read its collections: ", damage);
    for (v1::CollectionEntry& entry : *replies.at(party).mutable_collections()) {
      Entries& entries = collections[entry.name()];
      entries.at(party) = std::move(entry);
    }
  }
  return collections;
}

/// Why the three cannot use a collection together, if they cannot.
std::optional<Error> disagreement(const Entries& entries) {
  constexpr const char* kCure =
      ". If creating or deleting it was interrupted, repeat that command. If that party has lost its data, "
      "refill it with `tercet cluster recover`.";
  const v1::CollectionEntry* first = nullptr;
  for (int party = 0; party < kParties; ++party) {
    const std::optional<v1::CollectionEntry>& entry = entries.at(party);
    if (!entry) return Error(ErrorKind::refused, concat("party ", party, " does not have it", kCure));
    if (first == nullptr) first = &*entry;
    if (entry->id() != first->id()) {
      return Error(ErrorKind::refused,
                   concat("party ", party, " has another of that name than party 0", kCure));
    }
    if (entry->card_digest() != first->card_digest() || entry->protocol() != first->protocol() ||
        entry->searcher() != first->searcher() ||
        entry->settings().SerializeAsString() != first->settings().SerializeAsString()) {
      return Error(ErrorKind::cheating, concat("parties 0 and ", party, " give different settings for it"));
    }
  }
  return std::nullopt;
}

RemoteCollection summary_of(const Entries& entries) {
  RemoteCollection collection;
  Three<std::uint64_t> records{};
  Three<v1::Spending> spending;
  for (int party = 0; party < kParties; ++party) {
    const std::optional<v1::CollectionEntry>& entry = entries.at(party);
    if (!entry) continue;
    records.at(party) = entry->records();
    spending.at(party) = entry->spending();
    const v1::CollectionSettings& settings = entry->settings();
    collection.settings = {entry->name(), settings.model(), read_promise(settings.budget()),
                           read_layout(settings)};
    collection.id = entry->id();
    collection.searcher = entry->searcher();
  }
  if (const std::optional<Error> problem = disagreement(entries)) {
    collection.problem = problem->what();
  } else if (const std::optional<v1::CollectionEntry>& first = entries[0]) {
    collection.protocol = collection.settings.protocol = parse_protocol(first->protocol());
  }
  std::ranges::sort(records);
  collection.records = records.at(detects_cheating(collection.protocol) ? 1 : 0);
  collection.spending = settle(spending, collection.protocol);
  return collection;
}

[[noreturn]] void no_such_collection(Dialer& dialer, const std::string& name) {
  std::string known;
  for (const auto& [each, entries] : describe_collections(dialer)) {
    known += concat(known.empty() ? "" : ", ", each);
  }
  fail(ErrorKind::bad_input, "the cluster has no collection \"", name,
       "\" (it has: ", known.empty() ? "none" : known,
       "). An owner makes one with `tercet collection create`.");
}

AddResult add_once(const Connections& connections, const RemoteCollection& collection,
                   const TokenBatch& batch, v1::AddRequest request) {
  *request.mutable_call() = call_for(collection.settings.name, collection.id, collection.protocol);
  const Three<BatchShare> inputs = share_batch(batch);
  Three<v1::AddRequest> requests = for_all(request);
  std::uint64_t own_bytes = 0;
  for (int party = 0; party < kParties; ++party) {
    write_input(inputs.at(party), *requests.at(party).mutable_batch());
    own_bytes += input_bytes(requests.at(party).batch().input());
  }

  const auto replies = ask_all<v1::AddReply>(connections, kAddRecordsMethod, requests, collection.protocol);
  const auto& outcomes = replies[0].outcomes();
  for (const v1::AddReply& reply : replies) {
    if (!std::ranges::equal(reply.outcomes(), outcomes) || outcomes.size() != batch.records ||
        !std::ranges::all_of(outcomes, v1::AddReply::Outcome_IsValid)) {
      fail(ErrorKind::cheating, "the parties differ on which records they added");
    }
  }
  AddResult result = {.traffic = total_traffic(replies, own_bytes)};
  for (const int outcome : outcomes) result.records.push_back(static_cast<Added>(outcome));
  return result;
}

}  // namespace

NoisedResult Cluster::run_noised(const RemoteModel& model, Task task, const TokenBatch& batch,
                                 const privacy::Query& query, const std::string& request_id) const {
  const privacy::ReleasePlan plan = plan_release(model.card, task, batch.tokens, query);
  check_batch(model.card, task, batch);
  const Three<BatchShare> inputs = share_batch(batch);
  const auto runs = requests_for<v1::RunRequest>(model.name, model.sharing, model.protocol);
  Three<v1::NoisedRequest> requests;
  std::uint64_t own_bytes = 0;
  for (int party = 0; party < kParties; ++party) {
    *requests.at(party).mutable_query() = to_message(query);
    requests.at(party).set_request_id(request_id);
    v1::RunRequest& run = *requests.at(party).mutable_run() = runs.at(party);
    run.set_task(std::string(task_name(task)));
    write_input(inputs.at(party), run);
    own_bytes += input_bytes(run.input());
  }
  return state_->watched(model.protocol, [&] {
    const auto replies = ask_once<v1::NoisedReply>(*state_, kRunNoisedMethod, requests, model.protocol);
    if (std::cmp_not_equal(replies[0].records(), batch.records)) {
      fail(ErrorKind::cheating, "party 0 returned a result of the wrong size");
    }
    return read_result(plan, replies, model.protocol, own_bytes);
  });
}

void Cluster::set_policy(const std::string& name, const std::optional<Policy>& policy) {
  check_model_name(name);
  v1::PolicyRequest request;
  request.set_model(name);
  if (policy) {
    *request.mutable_policy()->mutable_floor() = to_message(policy->floor);
    if (policy->budget) *request.mutable_policy()->mutable_budget() = to_message(*policy->budget);
  }
  change_setting(state_->live_connections(), kSetPolicyMethod, request);
}

void Cluster::set_weakest_protocol(const std::string& name, Protocol protocol) {
  check_model_name(name);
  v1::WeakestProtocolRequest request;
  request.set_model(name);
  request.set_protocol(std::string(protocol_name(protocol)));
  // One party is enough to enforce a demand, so a cheater must not be able to hold it up by seeming down.
  change_setting(detects_cheating(protocol) ? state_->dial() : state_->live_connections(),
                 kSetWeakestProtocolMethod, request);
}

PolicyStatus Cluster::policy(const std::string& name, Protocol protocol) const {
  check_model_name(name);
  v1::PolicyRequest request;
  request.set_model(name);
  const auto replies = state_->with_connections([&](const Connections& connections) {
    return ask_all<v1::PolicyReply>(connections, kGetPolicyMethod, for_all(request));
  });
  PolicyStatus status;
  for (int party = 0; party < kParties; ++party) {
    const v1::PolicyReply& reply = replies.at(party);
    std::optional<Policy> held;
    if (reply.has_policy()) {
      Policy& read = held.emplace(Policy{.floor = read_promise(reply.policy().floor())});
      if (reply.policy().has_budget()) read.budget = read_promise(reply.policy().budget());
    }
    const Protocol weakest = parse_wire_protocol(reply.weakest_protocol());
    if (party != 0 && (held != status.policy || weakest != status.weakest_protocol)) {
      fail(ErrorKind::refused, "parties 0 and ", party, " hold different policies for model \"", name,
           "\", so it cannot be used. Its owner must set the policy again.");
    }
    status.policy = held;
    status.weakest_protocol = weakest;
  }
  status.spending = settle({replies[0].spending(), replies[1].spending(), replies[2].spending()}, protocol);
  return status;
}

RemoteCollection Cluster::create_collection(const CollectionSettings& settings) {
  v1::CreateRequest request;
  *request.mutable_call() = call_for(settings.name, {}, settings.protocol);
  *request.mutable_settings() = to_message(settings.model, settings.budget, settings.layout);
  static_cast<void>(identify_model(settings.model));  // It says best what is wrong with a model.
  ask_once<v1::Empty>(*state_, kCreateCollectionMethod, for_all(request), settings.protocol);
  return open_collection(settings.name);
}

RemoteCollection Cluster::open_collection(const std::string& name) const {
  check_name(name, "collection");
  const std::map<std::string, Entries> collections = describe_collections(*state_, name, /*with_card=*/true);
  if (!collections.contains(name)) no_such_collection(*state_, name);
  const Entries& entries = collections.at(name);
  if (const std::optional<Error> problem = disagreement(entries)) {
    fail(*problem, "collection \"", name, "\" cannot be used: ", problem->what());
  }
  const v1::CollectionEntry first = entries[0].value_or(v1::CollectionEntry());
  if (card_digest(first.card()) != first.card_digest()) {
    fail(ErrorKind::cheating, "party 0 gives a card for collection \"", name,
         "\" that the others do not confirm");
  }
  RemoteCollection collection = summary_of(entries);
  collection.card = card_from_json(first.card());
  return collection;
}

bool Cluster::has_collection(const std::string& name) const {
  return describe_collections(*state_, name).contains(name);
}

std::vector<RemoteCollection> Cluster::list_collections() const {
  std::vector<RemoteCollection> collections;
  for (const auto& [name, entries] : describe_collections(*state_))
    collections.push_back(summary_of(entries));
  return collections;
}

void Cluster::delete_collection(const std::string& name) {
  const auto replies = ask_once<v1::RemoveReply>(*state_, kDeleteCollectionMethod,
                                                 for_all(call_for(name, {}, Protocol::masked)));
  if (std::ranges::none_of(replies, &v1::RemoveReply::existed)) no_such_collection(*state_, name);
}

AddResult Cluster::add_records(const RemoteCollection& collection, const TokenBatch& batch,
                               const std::vector<RecordName>& names) {
  check_batch(collection.card, collection.card.tasks.at(0), batch);
  const std::optional<Key> key = subject_key(collection, /*create=*/true);
  v1::AddRequest request;
  for (const RecordName& name : names) {
    v1::RecordName& written = *request.add_names();
    written.set_id(name.id);
    written.set_subject(hash_subject(collection, key, name.subject));
  }
  // Each attempt has its own session and shares.
  const auto attempt = [&](const Connections& connections) {
    return add_once(connections, collection, batch, request);
  };
  return state_->watched(collection.protocol,
                         [&] { return state_->with_connections(collection.protocol, attempt); });
}

std::vector<std::string> Cluster::remove_records(const RemoteCollection& collection,
                                                 const std::vector<std::string>& ids,
                                                 const std::vector<std::string>& subjects) {
  const std::optional<Key> key = subjects.empty() ? std::nullopt : subject_key(collection, /*create=*/false);
  std::set<std::string> removed;
  for (std::size_t first = 0; first < std::max(ids.size(), subjects.size()); first += kMostWithdrawn) {
    v1::WithdrawRequest request;
    *request.mutable_call() = call_for(collection.settings.name, collection.id, collection.protocol);
    for (std::size_t i = first; i < first + kMostWithdrawn; ++i) {
      if (i < ids.size()) request.add_ids(ids[i]);
      if (i < subjects.size()) request.add_subjects(hash_subject(collection, key, subjects[i]));
    }
    // After an interrupted attempt, the parties have different records left to erase. Where one
    // may lie, it takes two to say that a record went.
    std::map<std::string, std::size_t> witnesses;
    for (const auto& reply :
         ask_once<v1::WithdrawReply>(*state_, kRemoveRecordsMethod, for_all(request), collection.protocol)) {
      for (const std::string& id : std::set(reply.ids().begin(), reply.ids().end())) {
        if (++witnesses[id] == result_copies(collection.protocol)) removed.insert(id);
      }
    }
  }
  return {removed.begin(), removed.end()};
}

NoisedResult Cluster::release(const RemoteCollection& collection, const privacy::Query& query,
                              const std::string& request_id) {
  const privacy::ReleasePlan plan = plan_release(collection.card, collection.settings.layout, query);
  v1::ReleaseRequest request;
  *request.mutable_call() = call_for(collection.settings.name, collection.id, collection.protocol);
  *request.mutable_query() = to_message(query);
  request.set_request_id(request_id);
  return state_->watched(collection.protocol, [&] {
    return read_result(
        plan,
        ask_once<v1::NoisedReply>(*state_, kReleaseMethod,
                                  share_query(request, query, collection.card, state_->config()),
                                  collection.protocol),
        collection.protocol, 0);
  });
}

}  // namespace tercet
