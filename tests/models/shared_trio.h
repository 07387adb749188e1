#pragma once

#include <deque>

#include "core/cpu_device.h"
#include "models/shared_model.h"
#include "tests/support/three_parties.h"

namespace tercet::test {

/// A model shared among three parties in this process.
class SharedTrio {
 public:
  explicit SharedTrio(const Model& model, const Device& device = *make_cpu_device()) {
    std::array<std::deque<TensorShare>, kParties> shares;
    share_weights(model, [&](std::array<TensorShare, kParties> tensor) {
      for (int party = 0; party < kParties; ++party) shares.at(party).push_back(std::move(tensor.at(party)));
    });
    for (int party = 0; party < kParties; ++party) {
      parties_.at(party) = std::make_unique<SharedModel>(model.card, party, device, [&, party] {
        std::optional<TensorShare> next;
        if (shares.at(party).empty()) return next;
        next = std::move(shares.at(party).front());
        shares.at(party).pop_front();
        return next;
      });
    }
  }

  [[nodiscard]] const SharedModel& party(int party) const { return *parties_.at(party); }

  std::vector<float> run(Task task, const std::array<BatchShare, kParties>& batch) {
    std::array<ResultShare, kParties> results;
    traffic = run_three_parties([&](Peers& peers) {
      results.at(peers.self()) = party(peers.self()).run(peers, "test", task, batch.at(peers.self()));
    });
    return reconstruct(results);
  }

  std::vector<float> run(Task task, const TokenBatch& batch) { return run(task, share_batch(batch)); }

  Traffic traffic;  ///< Of the last run.

 private:
  std::array<std::unique_ptr<SharedModel>, kParties> parties_;
};

}  // namespace tercet::test
