#pragma once

// Choosing a token on shares. Built from the other sub-protocols, so it sends nothing of its own. No party
// learns a logit, a probability, a draw, which tokens were candidates, or the choice.

#include "protocols/cost.h"
#include "protocols/masked/session.h"
#include "protocols/operations.h"
#include "protocols/plan.h"

namespace tercet::masked {

struct SamplingShape {
  Format logits;
  std::size_t vocabulary = 0;
  Sampling sampling;
};

/// A token's id for each row of `logits`, which are in the full ring, modulo 2^index_bits(vocabulary).
/// `draws` has a client's word for each row, of which the low kDrawBits count; the greedy choice ignores it.
///
/// Logits within about 0.01 of each other, or temperature / 500 if that is more, may be taken in either
/// order. A token whose weight is under 2^−24 of the largest may be dropped. Among the rest, probabilities
/// are right to within 0.2% plus 10^−5.
Masked sample(Session& session, const Terms& logits, const SamplingShape& shape, const Terms& draws);
Cost sample_cost(const SamplingShape& shape);  ///< For one row.

}  // namespace tercet::masked
