#include "client/trios/budgets.h"

#include <algorithm>
#include <map>

#include "client/cluster/refusals.h"
#include "client/pending_release.h"
#include "core/digest.h"
#include "core/error.h"

namespace tercet {
namespace {

bool has_budget(const PolicyStatus& status) {
  return status.policy && status.policy->budget;
}

/// A policy belongs to a name, and means nothing at a trio that lacks the model.
std::optional<PolicyStatus> budget_at(const Cluster& cluster, const ServedModel& model) {
  const PolicyStatus status = cluster.policy(model.name(), model.protocol());
  if (!has_budget(status) || !cluster.has_model(model.name())) return std::nullopt;
  return status;
}

/// All that an answer depends on. The parties cannot tell one input from another, so it is this that keeps an
/// id to its own records.
std::string name_request(const ServedModel& model, const std::optional<BudgetHome>& home, Task task,
                         const TokenBatch& batch, const privacy::Query& query) {
  Sha256 hash;
  for (const auto* words : {&batch.ids, &batch.type_ids, &batch.lengths})
    hash.add(std::as_bytes(std::span(*words)));
  return concat(model.name(), ' ', home ? home->origin : "", ' ', protocol_name(model.protocol()), ' ',
                task_name(task), ' ', batch.records, ' ', batch.tokens, ' ', batch.pooled_from, ' ',
                to_hex(query.digest()), to_hex(hash.finish()));
}

}  // namespace

std::optional<BudgetHome> find_budget(ServedModel& model) {
  Trios& trios = model.trios();
  std::map<std::size_t, std::optional<PolicyStatus>> statuses;
  TrioSet budgeted;
  TrioSet spent;
  const auto ask = [&](Attempt& attempt) {
    attempt.passes_over = true;
    const std::optional<PolicyStatus> status = budget_at(attempt.cluster, model);
    statuses[attempt.trio] = status;
    if (status) budgeted.push_back(attempt.trio);
    if (status && status->spending.releases > 0) spent.push_back(attempt.trio);
  };
  // A budget that is untouched here may have been spent at a trio that is away.
  trios.survey(trios.all(), ask, [&] { return !spent.empty() || (!statuses.empty() && budgeted.empty()); });
  if (budgeted.empty()) return std::nullopt;
  if (spent.size() > 1) {
    fail(ErrorKind::refused, "you have spent from a budget for model \"", model.name(), "\" at both ",
         trios.file(spent[0]), " and ", trios.file(spent[1]),
         ", and a budget lives in one trio. Give only one of them, and ask the model's owner to remove it "
         "from "
         "the other.");
  }
  const std::size_t home = spent.empty() ? trios.place_for(model.name(), budgeted) : spent[0];
  std::string origin;
  model.request({home}, [&](Attempt& /*attempt*/, const RemoteModel& held) { origin = held.origin; });
  return BudgetHome{home, statuses.at(home).value_or(PolicyStatus()), origin};
}

bool is_pending(const ServedModel& model, const BudgetHome& home, Task task, const TokenBatch& batch,
                const privacy::Query& query) {
  return PendingRelease::is_left(name_request(model, home, task, batch, query));
}

void run_noised(ServedModel& model, std::optional<BudgetHome>& home, Task task, const TokenBatch& batch,
                const privacy::Query& query, const std::function<void(const NoisedResult&)>& deliver) {
  PendingRelease pending(name_request(model, home, task, batch, query));
  if (!home) pending.forget();  // There is nothing to pay twice.
  if (pending.is_resumed()) model.trios().notice("finishing an earlier request for these records");
  std::optional<NoisedResult> result;
  const auto send = [&](Attempt& attempt, const RemoteModel& held) {
    if (!home && budget_at(attempt.cluster, model)) return;
    // Another attempt may draw new noise, so a cheater could cut each one whose noise it dislikes.
    if (detects_cheating(held.protocol)) {
      static_cast<void>(attempt.cluster.identify_model(held.name));  // It waits out a refresh's switch.
      attempt.commit();
    }
    result = pending.send(held.protocol, [&] {
      return attempt.cluster.run_noised(held, task, batch, query, pending.request_id());
    });
  };
  try {
    for (int pass = 0; !result; ++pass) {
      if (constexpr int kMostPasses = 3; pass == kMostPasses)
        fail(ErrorKind::unavailable, "the trio that has a budget for model \"", model.name(),
             "\" answers only at times");
      model.request(home ? TrioSet{home->trio} : model.holders(), send);
      if (!result) home = find_budget(model);
    }
  } catch (const Error& error) {
    if (!home || !pending.may_be_charged()) throw;
    throw followed_by(error,
                      concat("The request may have been charged to your budget. Repeat it within a day, ",
                             what_a_repeat_costs(model.protocol())));
  }
  deliver(*result);
  pending.forget();
}

void check_one_budget(const Trios& trios, const std::optional<Policy>& policy) {
  if (trios.size() == 1 || !policy || !policy->budget) return;
  fail(ErrorKind::bad_input, "each of these ", trios.size(),
       " trios would give every client the whole budget. A model with a budget belongs in one trio: give one "
       "--cluster.");
}

void check_can_spread(Trios& trios, const std::string& model) {
  if (trios.size() == 1) return;
  const auto ask = [&](Attempt& attempt) {
    if (!has_budget(attempt.cluster.policy(model))) return;
    fail(ErrorKind::bad_input, "the policy of model \"", model, "\" at ", trios.file(attempt.trio),
         " has a budget, which no other trio would keep. Give only that --cluster, or lift the policy.");
  };
  trios.survey(trios.all(), ask, [] { return false; });
}

}  // namespace tercet
