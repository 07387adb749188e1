#include "client/trios/budgets.h"

#include <algorithm>
#include <map>

#include "client/cluster/refusals.h"
#include "core/digest.h"
#include "core/error.h"
#include "privacy/kept_answers.h"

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

NoisedJob::NoisedJob(ServedModel& model, Task task, const privacy::Query& query)
    : model_(model), task_(task), query_(query), home_(find_budget(model)) {}

/// All that an answer depends on. The parties cannot tell one input from another, so it is this that keeps an
/// id to its own records.
std::string NoisedJob::name_request(const TokenBatch& batch, std::span<const std::size_t> rows) const {
  Sha256 hash;
  hash.add(std::as_bytes(rows));
  for (const auto* words : {&batch.ids, &batch.type_ids, &batch.lengths})
    hash.add(std::as_bytes(std::span(*words)));
  return concat(model_.name(), ' ', home_ ? home_->origin : "", ' ', protocol_name(model_.protocol()), ' ',
                task_name(task_), ' ', batch.records, ' ', batch.tokens, ' ', batch.pooled_from, ' ',
                to_hex(query_.digest()), to_hex(hash.finish()));
}

bool NoisedJob::is_pending(const TokenBatch& batch, std::span<const std::size_t> rows) {
  return pending_.is_left(name_request(batch, rows));
}

bool NoisedJob::can_keep(std::size_t requests, std::size_t values) const {
  const std::size_t words = values * result_copies(model_.protocol());
  return requests * privacy::kAnswerRowBytes + words * sizeof(std::uint64_t) <= privacy::kMostDatedBytes;
}

NoisedResult NoisedJob::send(Attempt& attempt, const RemoteModel& held, const TokenBatch& batch) {
  std::optional<RemoteModel> refreshed;
  // Another attempt may draw new noise, so a cheater could cut each one whose noise it dislikes. That holds
  // for one that follows a refresh too, so new shares are looked for first.
  if (detects_cheating(held.protocol)) {
    if (is_sent_) {
      attempt.commit();
      fail(ErrorKind::unavailable, "model \"", held.name, "\" was refreshed during a noised request, which ",
           protocol_name(held.protocol), " never sends twice");
    }
    const RemoteModel now = attempt.cluster.identify_model(held.name, held.protocol);
    if (now.origin == held.origin && now.sharing != held.sharing)
      refreshed.emplace(held).sharing = now.sharing;
    attempt.commit();
  }
  is_sent_ = true;
  return pending_.send(held.protocol, [&] {
    return attempt.cluster.run_noised(refreshed ? *refreshed : held, task_, batch, query_,
                                      pending_.request_id());
  });
}

NoisedResult NoisedJob::run(const TokenBatch& batch, std::span<const std::size_t> rows) {
  pending_.begin();
  is_sent_ = false;
  std::optional<NoisedResult> result;
  try {
    for (int pass = 0; !result; ++pass) {
      if (constexpr int kMostPasses = 3; pass == kMostPasses)
        fail(ErrorKind::unavailable, "the trio that has a budget for model \"", model_.name(),
             "\" answers only at times");
      if (home_) pending_.note(name_request(batch, rows));  // Without a budget there is nothing to pay twice.
      if (pending_.is_resumed() && !std::exchange(has_resumed_, true))
        model_.trios().notice("finishing an earlier request for these records");
      model_.request(home_ ? TrioSet{home_->trio} : model_.holders(),
                     [&](Attempt& attempt, const RemoteModel& held) {
                       if (home_ || !budget_at(attempt.cluster, model_)) result = send(attempt, held, batch);
                     });
      if (!result) home_ = find_budget(model_);
    }
  } catch (const Error& error) {
    if (!home_ || !pending_.may_be_charged()) throw;
    throw followed_by(
        error, concat("The request may have been charged to your budget. ",
                      can_keep(requests_, values_)
                          ? "Repeat it"
                          : concat("This job's answers are more than the ", privacy::kMostDatedBytes >> 20,
                                   " MiB that the parties keep, so without --output a repeat pays for all of "
                                   "them again. With --output, repeat it"),
                      " within a day of its first try, ", what_a_repeat_costs(model_.protocol())));
  }
  ++requests_;
  values_ += result->answer.values.size();
  return std::move(*result);
}

void check_one_budget(const Trios& trios, const std::optional<Policy>& policy) {
  if (trios.size() == 1 || !policy || !policy->budget) return;
  fail(ErrorKind::bad_input, "each of these ", trios.size(),
       " trios would give every client the whole budget. A model with a budget belongs in one trio: give one "
       "--cluster.");
}

void check_can_spread(Trios& trios, const std::string& model) {
  if (trios.size() == 1) return;
  std::mutex mutex;
  TrioSet budgeted;
  const auto ask = [&](Attempt& attempt) {
    if (!has_budget(attempt.cluster.policy(model))) return;
    const std::lock_guard lock(mutex);
    budgeted.push_back(attempt.trio);
  };
  trios.survey(trios.all(), ask, [] { return false; });
  if (budgeted.empty() || budgeted.size() == trios.size()) return;
  fail(ErrorKind::bad_input, "the policy of model \"", model, "\" at ", trios.file(budgeted.front()),
       " has a budget, which no other trio would keep. Give only that --cluster, or lift the policy.");
}

}  // namespace tercet
