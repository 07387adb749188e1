#pragma once

// A client's budget under a model's policy is kept by each trio for itself, so it is spent at only one.

#include "client/trios/served_model.h"

namespace tercet {

struct BudgetHome {
  std::size_t trio;
  PolicyStatus status;
};

/// The trio at which this client spends its budget for `model`: the one where it has spent before, or else
/// the same one every time. Nothing if no trio that answers sets a budget. Throws `refused` if it has spent
/// at two.
std::optional<BudgetHome> find_budget(const ServedModel& model);

/// Cluster::run_noised(), at `home` if there is one. A request that may have been charged is never sent
/// again. If the model turns out to have a budget, this sets `home`.
NoisedResult run_noised(ServedModel& model, std::optional<BudgetHome>& home, Task task,
                        const TokenBatch& batch, const privacy::Query& query);

/// Throws bad_input if the client has several trios and `policy` has a budget, which each would grant anew.
void check_one_budget(const Trios& trios, const std::optional<Policy>& policy);

/// Throws bad_input if the client has several trios and one of them sets a budget for `model`, which the
/// others would not keep.
void check_can_spread(Trios& trios, const std::string& model);

}  // namespace tercet
