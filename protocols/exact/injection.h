#pragma once

// The first round of turning replicated bits into a number, in the ring or in the field.

#include "protocols/exact/verifier.h"

namespace tercet::exact {

/// Replicated shares such that the bits' weighted sum is `linear` plus the sum, over the planes, of x · y.
struct Injected {
  Parts x;
  Parts y;
  Parts linear;
  DotLayout layout;
};

/// Each party multiplies its own two components of a third of the planes, and shares the product: it draws
/// one component with the next party, and sends the previous party the other. `turn` says who takes which
/// third.
Injected inject(Session& session, Verifier* verifier, Algebra algebra, const Bits& bits,
                std::span<const std::int64_t> weights, int ring, int turn);

Cost inject_cost(Algebra algebra, std::size_t count, std::span<const std::int64_t> weights, int ring);

/// Uniform elements from each of a party's keys.
Neighbours<Buffer> draw_elements(Session& session, Algebra algebra, std::size_t previous, std::size_t next);

}  // namespace tercet::exact
