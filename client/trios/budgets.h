#pragma once

// A client's budget under a model's policy is kept by each trio for itself, so it is spent at only one.

#include "client/privacy/pending_release.h"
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

/// The noised requests of one call, at the trio of its budget if it has one. Each stays a PendingRelease
/// until finish(). `rows` are the places of a batch's records in the whole input, so equal texts get noise of
/// their own.
class NoisedJob {
 public:
  NoisedJob(ServedModel& model, Task task, const privacy::Query& query);

  [[nodiscard]] const std::optional<BudgetHome>& home() const { return home_; }

  /// Whether an earlier call left this request unfinished, so that it may be paid for.
  bool is_pending(const TokenBatch& batch, std::span<const std::size_t> rows);

  /// Whether the parties have room to keep that many requests' answers, of that many values in all.
  [[nodiscard]] bool can_keep(std::size_t requests, std::size_t values) const;

  /// Cluster::run_noised().
  NoisedResult run(const TokenBatch& batch, std::span<const std::size_t> rows);

  /// For when the caller has all the answers.
  void finish() const { pending_.forget(); }

 private:
  [[nodiscard]] std::string name_request(const TokenBatch& batch, std::span<const std::size_t> rows) const;
  NoisedResult send(Attempt& attempt, const RemoteModel& held, const TokenBatch& batch);

  ServedModel& model_;
  Task task_;
  const privacy::Query& query_;
  std::optional<BudgetHome> home_;
  PendingRelease pending_{PendingRelease::Kind::noised};
  bool has_resumed_ = false;
  bool is_sent_ = false;      ///< The present request.
  std::size_t requests_ = 0;  ///< Those that were answered, and their values.
  std::size_t values_ = 0;
};

/// Throws bad_input if the client has several trios and `policy` has a budget, which each would grant anew.
void check_one_budget(const Trios& trios, const std::optional<Policy>& policy);

/// Throws bad_input if the client has several trios and one of them sets a budget for `model`, which the
/// others would not keep.
void check_can_spread(Trios& trios, const std::string& model);

}  // namespace tercet
