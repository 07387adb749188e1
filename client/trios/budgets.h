#pragma once

// A client's budget under a model's policy is kept by each trio for itself, so it is spent at only one.

#include "client/trios/served_model.h"

namespace tercet {

struct BudgetHome {
  std::size_t trio;
  PolicyStatus status;
  std::string origin;  ///< Of the model there.
};

/// The trio at which this client spends its budget for `model`: the one where it has spent before, or else
/// the same one every time. Nothing if no trio that answers sets a budget. Throws `refused` if it has spent
/// at two.
std::optional<BudgetHome> find_budget(ServedModel& model);

/// Cluster::run_noised(), at `home` if there is one. If the model turns out to have a budget, this sets
/// `home`. The request is a PendingRelease until `deliver` has returned.
void run_noised(ServedModel& model, std::optional<BudgetHome>& home, Task task, const TokenBatch& batch,
                const privacy::Query& query, const std::function<void(const NoisedResult&)>& deliver);

/// Whether an earlier call left this request unfinished, so that it may be paid for.
bool is_pending(const ServedModel& model, const BudgetHome& home, Task task, const TokenBatch& batch,
                const privacy::Query& query);

/// Throws bad_input if the client has several trios and `policy` has a budget, which each would grant anew.
void check_one_budget(const Trios& trios, const std::optional<Policy>& policy);

/// Throws bad_input if the client has several trios and one of them sets a budget for `model`, which the
/// others would not keep.
void check_can_spread(Trios& trios, const std::string& model);

}  // namespace tercet
