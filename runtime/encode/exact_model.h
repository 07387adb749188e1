#pragma once

#include "models/graph/forward.h"
#include "privacy/release_keys.h"
#include "protocols/exact/engine.h"
#include "runtime/collect/noised.h"

namespace tercet {

class Meter;

/// A model under the exact engines: one party's shares, or the cleartext. Each call takes the scheme of one
/// session. Several may run at once.
struct ExactModel {
  explicit ExactModel(const ModelCard& card) : card(card) {}

  const ModelCard& card;
  exact::SharedWeights weights;
  mutable exact::Programs programs;

  // These are SharedModel's, after its handshake.

  [[nodiscard]] ResultShare run(exact::Scheme& scheme, Task task, const BatchShare& batch,
                                Meter* meter = nullptr) const;
  [[nodiscard]] ResultShare noised(exact::Scheme& scheme, const privacy::ReleaseKeys& keys, Task task,
                                   const BatchShare& batch, const privacy::ReleasePlan& plan) const;
  [[nodiscard]] RecordShares contribute(exact::Scheme& scheme, const RecordLayout& layout,
                                        const BatchShare& batch) const;

  /// The embedding of a query, as a record has it.
  [[nodiscard]] exact::Number embed_query(exact::Scheme& scheme, const BatchShare& query) const;
};

/// A client's `size` words, as numbers of scheme.ring().
exact::Number take_input(exact::Scheme& scheme, const ReplicatedShare& share, std::size_t size);

}  // namespace tercet
